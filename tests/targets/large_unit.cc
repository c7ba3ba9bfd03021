/*
 * A unit with megabytes of debug info. Linked many times over, with its symbols made local, it
 * stands for a large C++ program. With -DMAIN this file is the rest of that program, which runs
 * the work of every fourth copy in turn.
 */
#ifdef MAIN

#include <vector>

static std::vector<unsigned long (*)()> &all_work()
{
	static std::vector<unsigned long (*)()> work;
	return work;
}

extern "C" int add_work(unsigned long (*work)())
{
	all_work().push_back(work);
	return 0;
}

int main()
{
	for (std::size_t i = 0;; i += 4)
		all_work()[i % all_work().size()]();
}

#else

#include <map>
#include <regex>
#include <string>

extern "C" int add_work(unsigned long (*work)());

template <typename Char> static unsigned long count_words(const Char *pattern, const Char *text)
{
	using String = std::basic_string<Char>;
	const std::basic_regex<Char> word(pattern);
	const String line(text);
	std::map<String, int> counts;
	using Matches = std::regex_iterator<typename String::const_iterator>;
	for (Matches match(line.begin(), line.end(), word); match != Matches(); ++match)
		counts[match->str()]++;
	return counts.size();
}

static unsigned long work()
{
	return count_words("[a-z]+|\\d{2,}", "one 22 three 4444 five") +
	       count_words(L"(\\w)+", L"six seven eight");
}

static const int added = add_work(work);

#endif
