#include "runtime/hotspot/interpreted.h"

#include "base/clock.h"
#include "runtime/hotspot/frame.h"
#include "runtime/hotspot/method.h"

/* Once its class is unloaded, another method may get the address. */
#define TRUST_TIME (500 * MILLISECOND)

struct known_method {
	char *symbol; /* NULL where the address held none */
	uint64_t bytecode;
	uint64_t read;
};

void interpreted_methods_deinit(struct interpreted_methods *methods)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&methods->known, slot));) {
		g_free(((struct known_method *)slot->pointer)->symbol);
		g_free(slot->pointer);
	}
	intmap_deinit(&methods->known);
}

static void report(const struct hotspot_method *method, const GArray *lines,
		   struct sighting sighting, const struct sighting_sink *sink)
{
	struct hotspot_bytecode bytecode = { method->bytecode, method->bytecode_size };

	sighting.kind = FRAME_INTERPRETED;
	sighting.size = 1;
	sighting.origin = ORIGIN_HOTSPOT;
	sighting.tier = TIER_INTERPRETED;
	sighting.symbol = method->symbol;
	sighting.details = &(struct code_details){
		.function = method->lambda ?: method->function,
		.lines = (const void *)lines->data,
		.line_count = lines->len,
		.unwind = (const uint8_t *)&bytecode,
		.unwind_size = sizeof(bytecode),
	};
	sink->appeared(sink->context, &sighting);
}

void interpreted_methods_check(struct interpreted_methods *methods, const struct hotspot_vm *vm,
			       uint64_t address, const struct sighting_sink *sink)
{
	struct intmap_slot *slot = intmap_claim(&methods->known, address);
	struct known_method *known = slot->pointer;
	uint64_t now = clock_now();

	if (known && now - known->read < TRUST_TIME)
		return;
	if (!known)
		slot->pointer = known = g_new0(struct known_method, 1);

	scoped(hotspot_method) method = hotspot_method_read(vm, address);
	bool is_new = method && (g_strcmp0(method->symbol, known->symbol) != 0 ||
				 method->bytecode != known->bytecode);
	g_autoptr(GArray) lines = is_new ? hotspot_method_lines(vm, method) : NULL;

	if (vm_is_cut_off(vm))
		return;
	if (is_new) {
		known->bytecode = method->bytecode;
		report(method, lines,
		       (struct sighting){ address, .absent = known->read, .seen = now }, sink);
		g_free(known->symbol);
		known->symbol = g_strdup(method->symbol);
	}
	known->read = now;
}
