/* Spins for ever under C++ functions of many kinds, some of them both inlined and not. */
static volatile unsigned long counter;

namespace shop
{
namespace
{
struct Till {
	__attribute__((always_inline)) void ring(int times)
	{
		for (int i = 0; i < times; i++)
			counter = counter + 1;
	}
};
} // namespace

template <typename T> struct Basket {
	__attribute__((noinline)) T total(T times) const
	{
		void (Till::*volatile not_inlined)(int) = &Till::ring;
		Till till;
		till.ring(times);
		(till.*not_inlined)(times);
		return static_cast<T>(counter);
	}
};

__attribute__((noinline)) void open(int times)
{
	auto serve = [](int count) __attribute__((always_inline))
	{
		counter = Basket<int>().total(count);
	};
	serve(times);
}
} // namespace shop

int main()
{
	for (;;)
		shop::open(100000);
}
