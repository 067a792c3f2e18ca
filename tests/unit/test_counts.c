/* Virtual machines have no hardware counters to share, so these counts are made up. */
#include "unit.h"

#include "view/counts.h"

static void add_row(struct count_table *table, const struct event *event, struct count count)
{
	struct count_row row = { event, -1, true };

	average_add(&row.value, count_scaled(&count));
	average_add(&row.enabled, (double)count.enabled);
	average_add(&row.running, (double)count.running);
	g_array_append_val(table->rows, row);
}

TEST(shared_counters_are_scaled_and_compared)
{
	const struct count counts[] = {
		{ 2000000, 400, 400 }, { 1000000, 400, 100 }, { 3000000, 400, 200 },
		{ 5, 400, 400 },       { 200, 400, 400 },     { 0, 400, 0 },
	};
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct count_row));
	g_autoptr(GPtrArray) events = NULL;
	struct count_table table = { rows };
	scoped_out out;

	event_list_parse(&events, "task-clock,cycles,instructions,branch-misses,branches,r1", NULL);
	for (guint i = 0; i < events->len; i++)
		add_row(&table, events->pdata[i], counts[i]);
	average_add(&table.elapsed, 4000000);
	out_init(&out, -1);
	counts_print(&out, &(struct count_style){ .separator = "," }, &table, "");
	out_char(&out, '\0');
	assert_string_equal(out.data, "2.00,msec,task-clock,400,100.00,0.500,CPUs utilized\n"
				      "4000000,,cycles,100,25.00,2.000,GHz\n"
				      "6000000,,instructions,200,50.00,1.50,insn per cycle\n"
				      "5,,branch-misses,400,100.00,2.50,of all branches\n"
				      "200,,branches,400,100.00,100.000,K/sec\n"
				      "<not counted>,,r1,0,0.00,,\n");
	out.used = 0;
	counts_print(&out, &(struct count_style){ 0 }, &table, "");
	out_char(&out, '\0');
	assert_non_null(strstr(out.data, "#    1.50  insn per cycle           (50.00%)\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shared_counters_are_scaled_and_compared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
