#include "unit.h"

#include "base/pack.h"
#include "runtime/dotnet/methods.h"

#include <inttypes.h>

#define RUNTIME "Microsoft-Windows-DotNETRuntime"
#define TIER1_FLAGS (8 | 4 << 7)

static void pack_wide(GByteArray *to, const char *text)
{
	glong length;
	g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, &length, NULL);

	pack_bytes(to, units, (size_t)(length + 1) * sizeof(*units));
}

static void pack_object(GByteArray *to, const char *type, const GByteArray *body)
{
	pack_bytes(to, "\5\5\1\4\0\0\0\4\0\0\0", 11);
	pack_u32(to, (uint32_t)strlen(type));
	pack_bytes(to, type, strlen(type));
	pack_u8(to, 6);
	if (strcmp(type, "Trace") != 0) {
		pack_u32(to, body->len);
		pack_zeros(to, -to->len & 3);
	}
	pack_bytes(to, body->data, body->len);
	pack_u8(to, 6);
}

/* A block of one event. Metadata gets a plain header, and the rest a compressed one. */
static void pack_event(GByteArray *to, uint32_t metadata_id, uint64_t ticks,
		       const GByteArray *payload)
{
	g_autoptr(GByteArray) block = g_byte_array_new();

	pack_u16(block, 20);
	pack_u16(block, metadata_id != 0);
	pack_zeros(block, 16);
	if (metadata_id) {
		pack_u8(block, 0x81);
		pack_varint(block, metadata_id);
		pack_varint(block, ticks);
		pack_varint(block, payload->len);
	} else {
		pack_zeros(block, 76);
		pack_u32(block, payload->len);
	}
	pack_bytes(block, payload->data, payload->len);
	pack_object(to, metadata_id ? "EventBlock" : "MetadataBlock", block);
}

static void pack_metadata(GByteArray *to, uint32_t id, const char *provider, uint32_t event)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();

	pack_u32(payload, id);
	pack_wide(payload, provider);
	pack_u32(payload, event);
	pack_event(to, 0, 0, payload);
}

static void pack_method(GByteArray *to, uint32_t metadata_id, uint64_t ticks, uint64_t address,
			uint32_t flags, const char *name)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();

	pack_u64(payload, g_str_hash(name));
	pack_u64(payload, 0);
	pack_u64(payload, address);
	pack_u32(payload, 0x20);
	pack_u32(payload, 0);
	pack_u32(payload, flags);
	pack_wide(payload, "App");
	pack_wide(payload, name);
	pack_wide(payload, "void  (class System.String)");
	pack_event(to, metadata_id, ticks, payload);
}

/* A tick is a microsecond. The events are out of order, as those of several threads are. */
static GByteArray *example_trace(void)
{
	GByteArray *trace = g_byte_array_new();
	g_autoptr(GByteArray) header = g_byte_array_new();

	pack_bytes(trace, "Nettrace\24\0\0\0!FastSerialization.1", 32);
	pack_zeros(header, 24);
	pack_u64(header, 1000000);
	pack_zeros(header, 16);
	pack_object(trace, "Trace", header);
	pack_metadata(trace, 1, RUNTIME, 143);
	pack_metadata(trace, 2, RUNTIME, 144);
	pack_metadata(trace, 3, RUNTIME "Rundown", 144);
	pack_metadata(trace, 4, "Another-Provider", 143);
	pack_method(trace, 1, 1, 0x1000, TIER1_FLAGS, "First");
	pack_method(trace, 1, 3, 0x1000, TIER1_FLAGS, "Second𝄞");
	pack_method(trace, 1, 4, 0x9000, TIER1_FLAGS | 1 << 28, "Second𝄞");
	pack_method(trace, 2, 2, 0x1000, TIER1_FLAGS, "First");
	pack_method(trace, 4, 5, 0x3000, TIER1_FLAGS, "Foreign");
	pack_method(trace, 3, 6, 0x1000, TIER1_FLAGS, "Second𝄞");
	pack_method(trace, 3, 7, 0x2000, 0, "Old");
	pack_u8(trace, 1);
	return trace;
}

static void appeared(void *log, const struct sighting *sighting)
{
	g_string_append_printf(log, "+%" PRIx64 " %x %" PRIu64 "-%" PRIu64 " %s %s\n",
			       sighting->address, sighting->size, sighting->absent, sighting->seen,
			       tier_name(sighting->tier),
			       sighting->details ? sighting->details->function : sighting->symbol);
}

static void vanished(void *log, uint64_t address, uint64_t time)
{
	g_string_append_printf(log, "-%" PRIx64 " %" PRIu64 "\n", address, time);
}

TEST(a_stream_gives_the_same_bodies_however_it_is_cut)
{
	g_autoptr(GByteArray) bytes = example_trace();

	for (guint step = 1; step <= bytes->len; step += step / 4 + 1) {
		scoped(nettrace) trace = nettrace_create();
		scoped(dotnet_methods) methods = dotnet_methods_create(NULL);
		g_autoptr(GString) log = g_string_new(NULL);
		struct sighting_sink sink = { appeared, vanished, log };

		for (guint at = 0; at < bytes->len; at += step) {
			assert_false(nettrace_ended(trace));
			assert_true(nettrace_feed(trace, bytes->data + at,
						  MIN(step, bytes->len - at), dotnet_methods_take,
						  methods, NULL));
		}
		assert_true(nettrace_ended(trace));
		dotnet_methods_report(methods, &sink);
		dotnet_methods_report_stub(methods, 0x1010, 8, &sink);
		dotnet_methods_report_stub(methods, 0x1100, 8, &sink);
		assert_string_equal(log->str, "+1000 20 1000-1000 tier1 App.First(string)\n"
					      "-1000 2000\n"
					      "+1000 20 3000-3000 tier1 App.Second𝄞(string)\n"
					      "+9000 20 4000-4000 tier1 App.Second𝄞(string)\n"
					      "+2000 20 0-7000 prejitted App.Old(string)\n"
					      "+1020 fe0 0-8 stub [.NET stubs]\n");
	}
}

TEST(a_damaged_stream_is_read_or_refused_with_a_reason)
{
	for (guint at = 0;; at++) {
		g_autoptr(GByteArray) bytes = example_trace();
		scoped(nettrace) trace = nettrace_create();
		scoped(dotnet_methods) methods = dotnet_methods_create(NULL);
		g_autoptr(GError) error = NULL;

		if (at == bytes->len)
			break;
		bytes->data[at] ^= 0xff;

		bool read = nettrace_feed(trace, bytes->data, bytes->len, dotnet_methods_take,
					  methods, &error);

		assert_true(read == !error);
		if (at < 12)
			assert_true(error_is(error, at < 8 ? ERROR_CORRUPT : ERROR_UNSUPPORTED));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_gives_the_same_bodies_however_it_is_cut),
		cmocka_unit_test(a_damaged_stream_is_read_or_refused_with_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
