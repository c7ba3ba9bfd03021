/* Much inlined C++: containers, algorithms, lambdas and exceptions. */
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <unordered_map>
#include <vector>

namespace
{
struct Shape {
	virtual ~Shape() = default;
	virtual double area() const = 0;
};

struct Square : Shape {
	explicit Square(double length) : side(length)
	{
	}
	double area() const override
	{
		return side * side;
	}
	double side;
};
} // namespace

int main(int argc, char **argv)
{
	std::map<std::string, std::shared_ptr<Shape>> shapes;
	std::unordered_map<int, std::vector<double>> areas;
	for (int i = 0; i < argc; i++) {
		try {
			shapes[argv[i]] = std::make_shared<Square>(std::stod(argv[i]));
		} catch (const std::exception &error) {
			std::cerr << error.what() << '\n';
		}
	}
	for (const auto &named : shapes)
		areas[static_cast<int>(named.first.size())].push_back(named.second->area());
	std::ostringstream text;
	std::function<void(double)> print = [&text](double area) { text << area << ' '; };
	for (auto &group : areas) {
		std::vector<double> &list = group.second;
		std::sort(list.begin(), list.end(), [](double a, double b) { return a > b; });
		std::stable_sort(list.begin(), list.end());
		std::for_each(list.begin(), list.end(), print);
	}
	std::cout << text.str() << '\n';
}
