/* Templates that are instantiated with lambdas of one signature, inlined and not. */
static volatile long counter;

template <class F> __attribute__((noinline)) void called(F function)
{
	function();
	counter = 0;
}

template <class F> __attribute__((always_inline)) inline void inlined(F function)
{
	function();
	counter = 1;
}

template <class F> __attribute__((always_inline)) inline void both(F function)
{
	function();
	counter = 2;
}

int main()
{
	called([] { counter = 3; });
	called([] { counter = 4; });
	inlined([] { counter = 5; }), inlined([] { counter = 6; });
	auto twice = [] { counter = 7; };
	void (*volatile not_inlined)(decltype(twice)) = both;
	both(twice);
	not_inlined(twice);
}
