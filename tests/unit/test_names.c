#include "unit.h"

#include "code/stable_name.h"
#include "runtime/names.h"

static const struct {
	const char *symbol;
	const char *function; /* NULL: the symbol itself */
	enum code_tier tier;
} cases[] = {
	{ "JS:*hot /app/hot.js:1:13", "hot /app/hot.js:1:13", TIER_TURBOFAN },
	{ "JS:*'hot /app/hot.js:1:13", "hot /app/hot.js:1:13", TIER_TURBOFAN },
	{ "JS:o+hot /app/hot.js:1:13", "hot /app/hot.js:1:13", TIER_MAGLEV },
	{ "JS:~open /app/hot.js:2:1", "open /app/hot.js:2:1", TIER_INTERPRETED },
	{ "JS:^ /app/hot.js:3:48", "(anonymous) /app/hot.js:3:48", TIER_BASELINE },
	{ "LazyCompile:*get x /app/hot.js:2", "get x /app/hot.js:2", TIER_TURBOFAN },
	{ "JS:wasm-function[0]-0-liftoff", "wasm-function[0]-0", TIER_LIFTOFF },
	{ "Builtin:ArrayPush", NULL, TIER_STUB },
	{ "RegExp:a.b (c)", NULL, TIER_JIT },
	{ "int32 [hot] Hot::hot(int32)[OptimizedTier1]", "Hot.hot(int)", TIER_1 },
	{ "int32 Hot::hot(int32)[OptimizedTier1OSR]", "Hot.hot(int)", TIER_1_OSR },
	{ "instance void [Lib] A.Map`2[B, C]::.ctor(class D)[Optimized]", "A.Map<B, C>.Map(D)",
	  TIER_FULLOPTS },
	{ "void [hot] Hot::Main(string[])", "Hot.Main(string[])", TIER_UNKNOWN },
	{ "void [a] A::f(string,uint8[],native int,valuetype [b]B.C/D`1<char>&)[QuickJitted]",
	  "A.f(string, byte[], nint, ref D<char>)", TIER_0 },
	{ "void A::f(class System.String,unsigned int8[],int,value class D`1<wchar>&)[PreJIT]",
	  "A.f(string, byte[], nint, ref D<char>)", TIER_PREJITTED },
	{ "instance void N.Shop+<PriceAsync>d__4::MoveNext()[PreJIT]", "N.Shop.PriceAsync",
	  TIER_PREJITTED },
	{ "instance bool Shop+<Items>d__2`1[System.Int32]::MoveNext()[PreJIT]", "Shop.Items<int>",
	  TIER_PREJITTED },
	{ "instance void Shop+<A-IList<K,V>-Items>d__2::System.IDisposable.Dispose()[PreJIT]",
	  "Shop.A.IList<K,V>.Items.System.IDisposable.Dispose()", TIER_PREJITTED },
	{ "instance int32 Shop+<>c::<Total>b__3_0(class N.Order)[PreJIT]",
	  "Shop.Total.lambda#1(Order)", TIER_PREJITTED },
	{ "instance void Shop+<>c__DisplayClass3_0`1[System.__Canon]::<Total>b__1(!0)[PreJIT]",
	  "Shop.Total.lambda#2(T)", TIER_PREJITTED },
	{ "instance void Shop+<>c+<<-ctor>b__0_2>d::MoveNext()[PreJIT]", "Shop.Shop.lambda#3",
	  TIER_PREJITTED },
	{ "void Shop+<>c::.cctor()[PreJIT]", "Shop.closure.static closure()", TIER_PREJITTED },
	{ "void Program::<<Main>$>g__Add|0_1(int64,value class <>c__DisplayClass0_0&)[PreJIT]",
	  "Program.Main.Add(long)", TIER_PREJITTED },
	{ "instance void N.Map`2+Cursor`1[System.__Canon,N.Pair`1[System.Byte],System.Double]::Put(!0,!1[],!2&,!!1)[PreJIT]",
	  "N.Map<T, Pair<byte>>.Cursor<double>.Put<U, U2>(T, Pair<byte>[], ref double, U2)",
	  TIER_PREJITTED },
	{ "void A::f(required_modifier X.In float32&,fnptr void(int32,int8),int16[,])[PreJIT]",
	  "A.f(ref float, delegate*, short[,])", TIER_PREJITTED },
	{ "void P::G()[PreJIT]", "P.G()", TIER_PREJITTED },
	{ "generic void P::<G>g__Add|0_0()[PreJIT]", "P.G.Add()", TIER_PREJITTED },
	{ "generic void P::G()[PreJIT]", "P.G<T>()", TIER_PREJITTED },
	{ "instance generic !!1 [app] P`1[System.Byte]::G(!!0)", "P<byte>.G<U, U2>(U)",
	  TIER_UNKNOWN },
	{ "int32 Ex::op_Explicit(class Ex)[PreJIT]", "Ex.explicit operator int(Ex)",
	  TIER_PREJITTED },
	{ "int64 [app] Ex::op_Explicit(class Ex)", "Ex.explicit operator long(Ex)", TIER_UNKNOWN },
	{ "valuetype [lib]N.Span`1<!0> [app] Ex`1[System.Byte]::op_Implicit(!0[])",
	  "Ex<byte>.implicit operator Span<byte>(byte[])", TIER_UNKNOWN },
	{ "stub ReportStubBlock<MethodCallThunk>", NULL, TIER_STUB },
	{ "int[] a.Hot.hot(int, java.lang.String)", "a.Hot.hot(int, java.lang.String)",
	  TIER_UNKNOWN },
	{ "Interpreter", NULL, TIER_INTERPRETED },
	{ "JIT_PPC_00003114", NULL, TIER_JIT },
	{ "JIT_PPC_draw_all_00003114", "draw_all", TIER_JIT },
	{ "$hot:hot/2", "hot:hot/2", TIER_JIT },
	{ "$hot:hot/2-CodeInfoPrologue", "hot:hot/2", TIER_JIT },
	{ "hot:hot/2-CodeInfoPrologue", "hot:hot/2", TIER_JIT },
	{ "hot::codeHeader", "hot::codeHeader", TIER_STUB },
	{ "$global::arith_compare_shared", "global::arith_compare_shared", TIER_STUB },
	{ "TRACE-2$Shape::area$14", "Shape::area", TIER_TRACING },
	{ "JIT$hot", "hot", TIER_FUNCTION },
	{ "JIT$$exception_handler", NULL, TIER_STUB },
	{ "Hot:hot (int)", "Hot:hot(int)", TIER_JIT },
	{ "[JIT] hot@/app/hot.rb:1", "hot@/app/hot.rb:1", TIER_YJIT },
	{ "py::hot:/app/hot.py", "hot:/app/hot.py", TIER_INTERPRETED },
	{ "void space::function(int)", NULL, TIER_UNKNOWN },
	{ "JS:", NULL, TIER_UNKNOWN },
	{ "TRACE-$$", NULL, TIER_UNKNOWN },
	{ "", NULL, TIER_UNKNOWN },
};

TEST(symbols_give_their_function_and_tier)
{
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		enum code_tier tier;
		g_autofree char *function = code_name_parse(cases[i].symbol, &tier);

		assert_string_equal(function, cases[i].function ?: cases[i].symbol);
		assert_int_equal(tier, cases[i].tier);
	}
}

TEST(every_piece_of_a_symbol_is_safe_to_parse)
{
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		for (const char *start = cases[i].symbol; *start; start++) {
			for (size_t length = 1; length <= strlen(start); length++) {
				enum code_tier tier;
				g_autofree char *piece = g_strndup(start, length);
				g_autofree char *function = code_name_parse(piece, &tier);

				assert_true(*function);
			}
		}
	}
}

TEST(generated_names_lose_their_serial_numbers)
{
	static const char *const names[][2] = {
		{ "L$$Lambda$2/0x00007f6a24000c48.run()", "L$$Lambda.run()" },
		{ "L$$Lambda/0x800000012.run()", "L$$Lambda.run()" },
		{ "L$$Lambda$2/1831932724.run()", "L$$Lambda.run()" },
		{ "L$$Lambda$2.0x00007f6a24000c48.run()", "L$$Lambda.run()" },
		{ "L$$Lambda/0x800000012.run() -> L.lambda$main$0()", "L.lambda$main$0()" },
		{ "a.LambdaForm$MH/0x0000000801004400.invoke(int)", "a.LambdaForm$MH.invoke(int)" },
		{ "jdk.proxy2.$Proxy12.f(jdk.proxy1.$Proxy3)",
		  "jdk.proxy.$Proxy.f(jdk.proxy.$Proxy)" },
		{ "a.GeneratedMethodAccessor41.invoke()", "a.GeneratedMethodAccessor.invoke()" },
		{ "A$$EnhancerByCGLIB$$1a2b$$FastClassByCGLIB$$3c.f()",
		  "A$$EnhancerByCGLIB$$FastClassByCGLIB.f()" },
		{ "A$ByteBuddy$x7GqTz0b.f()", "A$ByteBuddy.f()" },
		{ "dynamicClass.lambda_method12(Closure)", "dynamicClass.lambda_method(Closure)" },
		{ "dynamicClass.Regex3_Scan(RegexRunner)", "dynamicClass.Regex_Scan(RegexRunner)" },
		{ "dynamicClass.f(pMT: 0x7f22a2d91800<char>)", "dynamicClass.f(pMT<char>)" },
		{ "_show_html_erb___2851937301_9120@a.erb:1", "_show_html_erb@a.erb:1" },
		{ "#<Class:0x000055d5c0a81234>#call", "#<Class>#call" },
		/* These are the programmer's own, or the same in every run. */
		{ "L.lambda$main$0(long)" },
		{ "Net$Proxy4Socks.f()" },
		{ "A$1.f()" },
		{ "f /app/0x10.js:1:1" },
		{ "0x7f001000-0x7f001080" },
		{ "a -> b" },
		{ "/0x00007f6a24000c48" },
	};
	struct arena arena = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		assert_string_equal(name_stable(&arena, names[i][0]), names[i][1] ?: names[i][0]);
	arena_deinit(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_give_their_function_and_tier),
		cmocka_unit_test(every_piece_of_a_symbol_is_safe_to_parse),
		cmocka_unit_test(generated_names_lose_their_serial_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
