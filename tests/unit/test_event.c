#include "unit.h"

#include "kernel/event.h"
#include "kernel/pmu.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

static GPtrArray *parse(const char *text, guint count)
{
	GPtrArray *events = NULL;

	assert_true(event_list_parse(&events, text, NULL));
	assert_int_equal(events->len, count);
	return events;
}

static struct event *nth(const GPtrArray *events, guint index)
{
	return events->pdata[index];
}

TEST(names_survive_a_round_trip)
{
	static const char *const names[] = {
		"cycles:pppH",	   "cpu-clock:u",
		"page-faults:k",   "L1-dcache-load-misses:HG",
		"branch-loads:HG", "dTLB-prefetch-misses:u",
		"branch-misses:G", "mem:0x1000:w:u",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autoptr(GPtrArray) events = parse(names[i], 1);
		g_autofree char *name = event_name_of(&nth(events, 0)->attr);

		assert_string_equal(name, names[i]);
	}
}

TEST(a_list_mixes_every_kind)
{
	g_autoptr(GPtrArray) events =
		parse("mem:0x10/8:r,cs/period=5,name=x/k,{r1a8:k,l1d-write-miss}:uD,faults", 5);

	assert_int_equal(nth(events, 0)->attr.bp_len, 8);
	assert_int_equal(nth(events, 0)->attr.bp_type, HW_BREAKPOINT_R);
	assert_string_equal(nth(events, 1)->name, "x");
	assert_int_equal(nth(events, 1)->attr.sample_period, 5);
	assert_true(nth(events, 1)->attr.exclude_user && !nth(events, 1)->attr.exclude_kernel);
	assert_int_equal(nth(events, 2)->attr.config, 0x1a8);
	assert_false(nth(events, 2)->attr.exclude_user || nth(events, 2)->attr.exclude_kernel);
	assert_true(nth(events, 2)->attr.pinned && !nth(events, 3)->attr.pinned);
	assert_int_equal(nth(events, 3)->attr.config, 0x10100);
	assert_ptr_equal(nth(events, 3)->leader, nth(events, 2));
	assert_null(nth(events, 4)->leader);
	assert_false(nth(events, 4)->privilege_given);
}

TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "cpu-clok", "did you mean cpu-clock" },
		{ "cycles:z", "'z' is not a set of modifiers" },
		{ "cycles:pppp", "three times" },
		{ "cycles,", "empty" },
		{ "{cycles,faults", "not a group" },
		{ "cs/period=x/", "period needs a number" },
		{ "cs/period=1", "lacks the /" },
		{ "cs/colour=1/", "no term 'colour'" },
		{ "nopmu/event=1/", "the PMUs are" },
		{ "mem:main", "mem:ADDRESS" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GPtrArray) events = NULL;
		g_autoptr(GError) error = NULL;

		assert_false(event_list_parse(&events, cases[i][0], &error));
		assert_true(error_is(error, ERROR_USAGE));
		assert_non_null(strstr(error->message, cases[i][1]));
		assert_int_equal(events->len, 0);
	}
}

TEST(a_term_spreads_over_its_bits)
{
	struct perf_event_attr attr = { .config = 0xff00 };

	assert_true(pmu_format_apply("config:0-7,32-35", 0x1c2, &attr, NULL));
	assert_int_equal(attr.config, 0x10000ffc2);
	assert_true(pmu_format_apply("config1:3", 1, &attr, NULL));
	assert_int_equal(attr.config1, 8);
	assert_false(pmu_format_apply("config:0-7", 0x100, &attr, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_survive_a_round_trip),
		cmocka_unit_test(a_list_mixes_every_kind),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_term_spreads_over_its_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
