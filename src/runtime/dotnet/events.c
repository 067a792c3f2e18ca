#include "runtime/dotnet/events.h"

#define RUNDOWN_PROVIDER RUNTIME_PROVIDER "Rundown"

enum event_kind event_kind_of(const char *provider, uint32_t number)
{
	static const struct {
		const char *provider;
		uint32_t number;
		enum event_kind kind;
	} kinds[] = {
		{ RUNTIME_PROVIDER, 15, EVENT_TYPES },
		{ RUNTIME_PROVIDER, 72, EVENT_METHOD_DETAILS },
		{ RUNTIME_PROVIDER, 143, EVENT_METHOD_LOADED },
		{ RUNTIME_PROVIDER, 144, EVENT_METHOD_UNLOADED },
		{ RUNTIME_PROVIDER, 152, EVENT_MODULE },
		{ RUNTIME_PROVIDER, 190, EVENT_IL_MAP },
		{ PRIVATE_PROVIDER, 189, EVENT_INLINING },
		{ RUNDOWN_PROVIDER, 143, EVENT_METHOD_LISTED },
		{ RUNDOWN_PROVIDER, 144, EVENT_METHOD_LISTED },
		{ RUNDOWN_PROVIDER, 150, EVENT_IL_MAP_LISTED },
		{ RUNDOWN_PROVIDER, 154, EVENT_MODULE },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (kinds[i].number == number && strcmp(kinds[i].provider, provider) == 0)
			return kinds[i].kind;
	}
	return EVENT_OTHER;
}

char *event_take_string(struct cursor *cur)
{
	const uint8_t *start = cur->at;
	size_t length = 0;

	while (cursor_u16(cur))
		length++;

	/* The copy is aligned, as the string in the trace need not be. */
	g_autofree gunichar2 *units = g_memdup2(start, length * sizeof(gunichar2));

	if (!length)
		return g_strdup("");
	return g_utf16_to_utf8(units, (glong)length, NULL, NULL, NULL) ?: g_strdup("\ufffd");
}

bool method_event_parse(struct cursor payload, struct method_event *event,
			struct method_names *names)
{
	event->id = cursor_u64(&payload);
	event->module = cursor_u64(&payload);
	event->address = cursor_u64(&payload);
	event->size = cursor_u32(&payload);
	event->token = cursor_u32(&payload);
	event->flags = cursor_u32(&payload);
	names->type = event_take_string(&payload);
	names->name = event_take_string(&payload);
	names->signature = event_take_string(&payload);

	bool is_whole = !payload.overrun;

	/* The event of a method's first compilation ends before the version. */
	cursor_u16(&payload);
	event->version = cursor_u64(&payload);
	return is_whole && event->size && event->address <= UINT64_MAX - event->size;
}
