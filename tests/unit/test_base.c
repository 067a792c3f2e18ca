#include "unit.h"

#include "base/cursor.h"
#include "base/intmap.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/search.h"
#include "base/text.h"

TEST(cursor_stays_failed_after_an_overrun)
{
	const uint8_t bytes[] = { 1, 2, 3, 4, 5 };
	struct cursor cur = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_u8(&cur), 1);
	assert_null(cursor_array(&cur, UINT64_MAX / 2 + 2, 2));
	assert_int_equal(cursor_u8(&cur), 0);
	assert_true(cur.overrun);
}

TEST(intmap_agrees_with_an_array)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct intmap map = { 0 };
	uint64_t model[500] = { 0 };

	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t key = (uint64_t)g_rand_int_range(random, 0, G_N_ELEMENTS(model));

		assert_int_equal(intmap_get(&map, key), model[key]);
		model[key] = g_rand_boolean(random) ? step : 0;
		if (model[key])
			intmap_claim(&map, key)->value = step;
		else
			intmap_remove(&map, key);
	}
	intmap_deinit(&map);
}

TEST(search_agrees_with_a_scan)
{
	const int items[] = { 1, 3, 3, 3, 4, 8, 8 };

	for (size_t high = 0; high <= G_N_ELEMENTS(items); high++) {
		for (size_t low = 0; low <= high; low++) {
			for (int wanted = 0; wanted < 10; wanted++) {
				size_t first = low;

				while (first < high && items[first] < wanted)
					first++;
				assert_int_equal(search_first(i, low, high, items[i] >= wanted),
						 first);
			}
		}
	}
	assert_int_equal(search_first(i, 0, SIZE_MAX, i >= SIZE_MAX - 1), SIZE_MAX - 1);
}

TEST(a_cpu_list_has_ranges_and_an_id_list_has_none)
{
	const char *const wrong[] = { "", "3-1", "1,", "-1", "1-2-3", "0-65536", "x" };
	const int expected[] = { 0, 1, 2, 8, 10, 11 };
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));

	assert_true(cpu_list_append(cpus, "0-2,8,10-11", NULL));
	assert_int_equal(cpus->len, G_N_ELEMENTS(expected));
	assert_memory_equal(cpus->data, expected, sizeof(expected));
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_false(cpu_list_append(cpus, wrong[i], NULL));
	assert_true(id_list_append(cpus, "70000", NULL));
	assert_false(id_list_append(cpus, "1-2", NULL));
}

TEST(foreign_text_loses_its_control_characters)
{
	g_autofree char *text = text_escape("a\033[2J\n\xc2\x9b\xff\xe6\x97\xa5");

	assert_string_equal(text, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xe6\x97\xa5");
	assert_int_equal(text_width("a\xe6\x97\xa5\n"), 7);
}

TEST(json_takes_any_bytes)
{
	scoped_out out;
	struct json json = { &out };

	out_init(&out, -1);
	json_array_begin(&json, NULL);
	json_string(&json, NULL, "</\"\n\xff");
	json_time(&json, NULL, 1000000005);
	json_array_end(&json);
	out_char(&out, '\0');
	assert_string_equal(out.data, "[\"\\u003c/\\\"\\u000a\\\\xff\",1.000000005]\n");
}

TEST(a_slip_gets_the_nearest_name)
{
	const char *const names[] = { "record", "report", "top" };
	g_autofree char *near = text_suggest("reprot", names, 3, "");
	g_autofree char *far = text_suggest("zzz", names, 3, "");

	assert_string_equal(near, "; did you mean report?");
	assert_string_equal(far, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_stays_failed_after_an_overrun),
		cmocka_unit_test(intmap_agrees_with_an_array),
		cmocka_unit_test(search_agrees_with_a_scan),
		cmocka_unit_test(a_cpu_list_has_ranges_and_an_id_list_has_none),
		cmocka_unit_test(foreign_text_loses_its_control_characters),
		cmocka_unit_test(json_takes_any_bytes),
		cmocka_unit_test(a_slip_gets_the_nearest_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
