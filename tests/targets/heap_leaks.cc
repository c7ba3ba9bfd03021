/* Leaks sessions beside a function that frees all that it makes, until its input has a line. */
#include "allocating.h"

#include <map>
#include <memory>
#include <poll.h>
#include <string>
#include <vector>

static std::map<size_t, std::shared_ptr<std::string>> sessions;

SITE void remember_session()
{
	for (int i = 0; i < 100; i++)
		sessions[sessions.size()] = std::make_shared<std::string>(100, 'x');
}

SITE void render()
{
	std::vector<std::string> parts;
	for (int i = 0; i < 1000; i++)
		parts.emplace_back(300, 'y');
	opaque(parts.data());
}

int main()
{
	opaque(new char[200 * MIB]);
	dprintf(STDOUT_FILENO, "ready\n");
	for (pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0; usleep(200)) {
		render();
		remember_session();
	}
	_exit(0);
}
