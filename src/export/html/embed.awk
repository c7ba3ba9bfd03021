# Turns page.html into one C string, with its style sheets and scripts written in place.
#
# The scripts are ES modules. Each is written once, after those it imports and without its import
# statements, so they end up sharing one scope: a top-level name must be unique among them.

function emit(line)
{
	gsub(/[\\"?]/, "\\\\&", line)
	printf "\"%s\\n\"\n", line
}

# The first quoted file name with this extension.
function named_file(line, extension)
{
	match(line, "[a-z-]+\\." extension "\"")
	return substr(line, RSTART, RLENGTH - 1)
}

function include(name,    path, line, status, importing)
{
	if (included[name]++)
		return
	path = folder "/" name
	while ((status = (getline line < path)) > 0) {
		if (line ~ /^import /)
			importing = 1
		if (!importing) {
			emit(line)
		} else if (line ~ /;$/) {
			importing = 0
			include(named_file(line, "js"))
		}
	}
	if (status < 0) {
		print "embed.awk: cannot read " path > "/dev/stderr"
		exit 1
	}
	close(path)
}

FNR == 1 {
	folder = FILENAME
	sub(/\/[^\/]*$/, "", folder)
}

/<link rel="stylesheet"/ {
	emit("<style>")
	include(named_file($0, "css"))
	emit("</style>")
	next
}

/<script type="module"/ {
	emit("<script type=\"module\">")
	include(named_file($0, "js"))
	emit("</script>")
	next
}

{ emit($0) }
