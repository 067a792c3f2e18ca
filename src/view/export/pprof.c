/*
 * pprof's profile.proto. Protocol buffers allow fields in any order, so each is written when met.
 */
#include "base/pack.h"
#include "base/string_table.h"
#include "base/text.h"
#include "view/export/export.h"

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_TAG };
enum { TAG_KEY = 1, TAG_TEXT, TAG_NUMBER };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
/* clang-format on */

struct mapping_use {
	bool used;
	bool functions;
	bool lines;
	bool kernel;
};

struct writer {
	struct out *out;
	const struct filtered_profile *filtered;
	const struct traces *traces;
	struct string_table *strings;
	struct string_table *functions; /* keyed by the numbers of their strings */
	bool *used_locations;
	struct mapping_use *uses; /* by mapping id */
	GByteArray *top;	  /* fields of the profile that are not yet in `out` */
	GByteArray *message;	  /* the fields of one of those */
	GByteArray *inner;	  /* and of one of these */
	unsigned aspects;	  /* of labels */
};

static void put_number(GByteArray *to, unsigned field, uint64_t value)
{
	if (!value)
		return;
	pack_varint(to, field << 3 | WIRE_VARINT);
	pack_varint(to, value);
}

static void put_bytes(GByteArray *to, unsigned field, const void *bytes, size_t size)
{
	pack_varint(to, field << 3 | WIRE_BYTES);
	pack_varint(to, size);
	pack_bytes(to, bytes, size);
}

/* Leaves `from` empty. */
static void put_nested(GByteArray *to, unsigned field, GByteArray *from)
{
	put_bytes(to, field, from->data, from->len);
	g_byte_array_set_size(from, 0);
}

static void flush_top(struct writer *writer)
{
	out_bytes(writer->out, writer->top->data, writer->top->len);
	g_byte_array_set_size(writer->top, 0);
}

static void finish_message(struct writer *writer, unsigned field)
{
	put_nested(writer->top, field, writer->message);
	flush_top(writer);
}

static uint32_t string_id(struct writer *writer, const char *text)
{
	return string_table_add(writer->strings, text ?: "");
}

static uint32_t name_id(struct writer *writer, const char *name)
{
	g_autofree char *text = label_text(name, writer->aspects);

	return string_id(writer, text);
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
	put_number(writer->message, TYPE_NAME, string_id(writer, name));
	put_number(writer->message, TYPE_UNIT, string_id(writer, unit));
	finish_message(writer, field);
}

/* Time is called "cpu", as that is the type by which stores know a CPU profile. */
static void write_heading(struct writer *writer)
{
	const struct filtered_profile *filtered = writer->filtered;
	bool is_time = filtered_profile_counts_time(filtered);
	const char *name = is_time ? "cpu" : filtered->event->name;
	const char *unit = is_time ? "nanoseconds" : "count";

	put_number(writer->top, PROFILE_TIME, filtered_profile_date(filtered));
	put_number(writer->top, PROFILE_DURATION, filtered->end_time - filtered->start_time);
	put_number(writer->top, PROFILE_PERIOD, filtered->total.period / filtered->total.samples);
	write_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	write_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
	write_type(writer, PROFILE_PERIOD_TYPE, name, unit);
}

static void put_tag(struct writer *writer, const char *key, const char *text)
{
	if (!*text)
		return;
	put_number(writer->inner, TAG_KEY, string_id(writer, key));
	put_number(writer->inner, TAG_TEXT, string_id(writer, text));
	put_nested(writer->message, SAMPLE_TAG, writer->inner);
}

static void put_id_tag(struct writer *writer, const char *key, int32_t id)
{
	if (id <= 0)
		return;
	put_number(writer->inner, TAG_KEY, string_id(writer, key));
	put_number(writer->inner, TAG_NUMBER, (uint64_t)id);
	put_nested(writer->message, SAMPLE_TAG, writer->inner);
}

static void write_sample(struct writer *writer, const struct trace *trace)
{
	const struct profile *profile = writer->filtered->profile;
	const struct profile_entry *entry = profile_entry(profile, trace->entry);
	const struct profile_context *who = profile_context(profile, entry->context);

	for (uint32_t at = trace->node; at;) {
		const struct stack_node *node = stack_tree_node(writer->traces->tree, at);

		writer->used_locations[node->frame] = true;
		pack_varint(writer->inner, node->frame + 1);
		at = node->parent;
	}
	put_nested(writer->message, SAMPLE_LOCATIONS, writer->inner);
	pack_varint(writer->inner, trace->weight.samples);
	pack_varint(writer->inner, trace->weight.period);
	put_nested(writer->message, SAMPLE_VALUES, writer->inner);
	put_id_tag(writer, "pid", who->pid);
	put_id_tag(writer, "tid", who->tid);
	put_tag(writer, "thread", who->comm);
	put_tag(writer, "tier",
		kind_name(routine_kind(profile_routine(profile, profile_sampled(profile, entry)))));
	finish_message(writer, PROFILE_SAMPLE);
}

/* pprof rewrites a name that is the same as its system name, so that is then left out. */
static uint32_t function_id(struct writer *writer, struct routine *routine)
{
	bool is_native = routine->symbol && !routine->inlined;
	uint32_t name = name_id(writer, routine_function(routine));
	uint32_t system_name =
		name_id(writer, is_native ? routine->symbol->name : routine_own_symbol(routine));
	uint32_t file = name_id(writer, routine->file);
	guint known = writer->functions->strings->len;
	char key[40];

	g_snprintf(key, sizeof(key), "%x %x %x", name, system_name, file);

	uint32_t id = string_table_add(writer->functions, key) + 1;

	if (id > known) {
		put_number(writer->inner, FUNCTION_ID, id);
		put_number(writer->inner, FUNCTION_NAME, name);
		put_number(writer->inner, FUNCTION_SYSTEM_NAME,
			   system_name == name ? 0 : system_name);
		put_number(writer->inner, FUNCTION_FILE, file);
		put_nested(writer->top, PROFILE_FUNCTION, writer->inner);
	}
	return id;
}

/* Addresses of the kernel would tell where KASLR has put it. A stray frame can have one too. */
static bool is_in_kernel(const struct location *location)
{
	return location->routine->kernel || location->address >> 63;
}

static void write_location(struct writer *writer, guint index)
{
	const struct location *location =
		&g_array_index(writer->traces->locations, struct location, index);
	struct mapping_use *use = &writer->uses[location->mapping];

	use->used = true;
	use->kernel |= is_in_kernel(location);
	put_number(writer->message, LOCATION_ID, index + 1);
	put_number(writer->message, LOCATION_MAPPING, location->mapping);
	put_number(writer->message, LOCATION_ADDRESS,
		   is_in_kernel(location) ? location->offset : location->address);
	for (struct routine *part = location->routine; part && routine_is_named(part);
	     part = part->outer) {
		uint32_t function = function_id(writer, part);

		use->functions = true;
		use->lines |= part->line != 0;
		put_number(writer->inner, LINE_FUNCTION, function);
		put_number(writer->inner, LINE_NUMBER, part->line);
		put_nested(writer->message, LOCATION_LINE, writer->inner);
	}
	finish_message(writer, PROFILE_LOCATION);
}

static void write_mapping(struct writer *writer, const struct mapping *mapping, uint32_t id)
{
	const struct mapping_use *use = &writer->uses[id];
	g_autofree char *build_id = build_id_text(&mapping->dso->build_id);
	bool generated = mapping->dso->kind == DSO_GENERATED;

	put_number(writer->message, MAPPING_ID, id);
	put_number(writer->message, MAPPING_START, use->kernel ? 0 : mapping->start);
	put_number(writer->message, MAPPING_LIMIT, use->kernel ? UINT32_MAX : mapping->end);
	put_number(writer->message, MAPPING_OFFSET, generated || use->kernel ? 0 : mapping->offset);
	put_number(writer->message, MAPPING_FILE,
		   string_id(writer, generated ? "[generated]" : mapping->dso->path));
	put_number(writer->message, MAPPING_BUILD_ID, string_id(writer, build_id));
	/* A reader must not look the kernel's offsets up as if they were addresses. */
	put_number(writer->message, MAPPING_HAS_FUNCTIONS, use->functions || use->kernel);
	put_number(writer->message, MAPPING_HAS_FILES, use->lines);
	put_number(writer->message, MAPPING_HAS_LINES, use->lines);
	put_number(writer->message, MAPPING_HAS_INLINES, use->lines);
	finish_message(writer, PROFILE_MAPPING);
}

/* Programs come before the rest, as readers take the first mapping for the main one. */
static void write_mappings(struct writer *writer, bool programs)
{
	for (guint i = 0; i < writer->traces->mappings->len; i++) {
		const struct mapping *mapping =
			&g_array_index(writer->traces->mappings, struct mapping, i);
		bool is_program =
			mapping->dso->kind == DSO_FILE && !strstr(mapping->dso->name, ".so");

		if (writer->uses[i + 1].used && is_program == programs)
			write_mapping(writer, mapping, i + 1);
	}
}

static void write_strings(struct writer *writer)
{
	for (guint i = 0; i < writer->strings->strings->len; i++) {
		g_autofree char *text = text_escape(writer->strings->strings->pdata[i]);

		put_bytes(writer->top, PROFILE_STRING, text, strlen(text));
		flush_top(writer);
	}
}

static void write_pprof(struct out *out, const struct filtered_profile *filtered,
			const struct export_options *options)
{
	const struct traces *traces = filtered->traces;
	scoped(string_table) strings = string_table_create();
	scoped(string_table) functions = string_table_create();
	g_autofree bool *used_locations = g_new0(bool, traces->locations->len);
	g_autofree struct mapping_use *uses = g_new0(struct mapping_use, traces->mappings->len + 1);
	g_autoptr(GByteArray) top = g_byte_array_new(), message = g_byte_array_new(),
			      inner = g_byte_array_new();
	struct writer writer = { out,
				 filtered,
				 traces,
				 strings,
				 functions,
				 used_locations,
				 uses,
				 top,
				 message,
				 inner,
				 export_aspects(options) };

	string_id(&writer, "");
	write_heading(&writer);
	for (guint i = 0; i < traces->all->len; i++)
		write_sample(&writer, &g_array_index(traces->all, struct trace, i));
	for (guint i = 0; i < traces->locations->len; i++) {
		if (used_locations[i])
			write_location(&writer, i);
	}
	write_mappings(&writer, true);
	write_mappings(&writer, false);
	write_strings(&writer);
}

const struct export_format pprof_format = {
	.name = "pprof",
	.endings = { ".pb.gz", ".pb", ".pprof", ".prof" },
	.details = SELECT_ADDRESSES,
	.compressed = true,
	.write = write_pprof,
};
