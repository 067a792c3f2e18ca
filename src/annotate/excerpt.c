#include "annotate/excerpt.h"

#include "code/name_fit.h"
#include "symbols/demangle.h"

#define NAMELESS_SIZE 256

static void clear_excerpt(void *item)
{
	g_free(((struct excerpt *)item)->name);
}

GArray *excerpts_create(void)
{
	GArray *excerpts = g_array_new(FALSE, FALSE, sizeof(struct excerpt));

	g_array_set_clear_func(excerpts, clear_excerpt);
	return excerpts;
}

void excerpts_add_method(GArray *excerpts, const struct method *method,
			 struct inspection *inspection, uint64_t start, uint64_t stop)
{
	const struct code_body *body = &method->body;
	struct excerpt excerpt = { MAX(start, body->address), 0, method, inspection };

	stop = MIN(stop, body->address + body->size);
	excerpt.size = (uint32_t)(stop - excerpt.address);
	if (excerpt.address < stop &&
	    (!inspection || inspection_mapping(inspection, excerpt.address)))
		g_array_append_val(excerpts, excerpt);
}

static struct excerpt excerpt_of(struct inspection *inspection,
				 const struct native_function *function)
{
	char *name = demangle(function->name);

	return (struct excerpt){
		.address = function->address,
		.size = function->size,
		.inspection = inspection,
		.name = name ? name : g_strdup(function->name),
		.file = function->file,
	};
}

static enum name_fit fit_of(const struct excerpt *excerpt, const char *name)
{
	if (excerpt->method)
		return name_fit(name, excerpt->method->body.symbol, excerpt->method->body.function);
	return name_fit(name, excerpt->name, excerpt->name);
}

void excerpts_add_natives(GArray *excerpts, struct inspection *inspection, const char *name)
{
	g_autoptr(GArray) functions = native_functions_list(inspection_natives(inspection));
	enum name_fit best = name && excerpts->len
				     ? fit_of((const struct excerpt *)excerpts->data, name)
				     : FIT_PART;

	for (guint i = 0; i < functions->len; i++) {
		const struct native_function *function =
			&g_array_index(functions, struct native_function, i);

		/* kallsyms lists the eBPF programs too. */
		if (inspection_pid(inspection) == KERNEL_PID &&
		    inspection_find(inspection, function->address))
			continue;

		struct excerpt excerpt = excerpt_of(inspection, function);
		enum name_fit fit = name ? name_fit(name, function->name, excerpt.name) : best;

		if (fit > best)
			g_array_set_size(excerpts, 0);
		best = MAX(best, fit);
		if (fit == best)
			g_array_append_val(excerpts, excerpt);
		else
			clear_excerpt(&excerpt);
	}
}

bool excerpts_add_native_at(GArray *excerpts, struct inspection *inspection, uint64_t address)
{
	struct native_function function;

	if (!native_functions_find(inspection_natives(inspection), address, &function))
		return false;

	struct excerpt excerpt = excerpt_of(inspection, &function);

	g_array_append_val(excerpts, excerpt);
	return true;
}

static uint64_t natural_size(struct inspection *inspection, uint64_t start)
{
	const struct code_body *body = inspection_find(inspection, start);
	const struct process_mapping *mapping = inspection_mapping(inspection, start);
	struct native_function function;

	if (body)
		return body->address + body->size - start;
	if (native_functions_find(inspection_natives(inspection), start, &function))
		return function.address + function.size - start;
	return mapping ? MIN(mapping->end - start, NAMELESS_SIZE) : NAMELESS_SIZE;
}

void excerpts_add_range(GArray *excerpts, struct inspection *inspection, uint64_t start,
			uint64_t stop)
{
	struct excerpt excerpt = {
		.address = start,
		.size = (uint32_t)(stop ? stop - start : natural_size(inspection, start)),
		.inspection = inspection,
		.name = inspection_describe(inspection, start),
	};

	g_array_append_val(excerpts, excerpt);
}

struct namer {
	const struct excerpt *excerpt;
	char *name;
};

static struct target_name name_address(void *context, uint64_t address)
{
	struct namer *namer = context;
	const struct method *method = namer->excerpt->method;

	if (namer->excerpt->inspection) {
		g_free(namer->name);
		namer->name = inspection_describe(namer->excerpt->inspection, address);
		return (struct target_name){ namer->name };
	}

	/* What it calls may have been compiled after it. */
	const struct sighting *body =
		timeline_sighting(method->timeline, address, method->body.end_time - 1);

	return body ? (struct target_name){ body->symbol, address - body->address }
		    : (struct target_name){ 0 };
}

static uint8_t *bytes_of(const struct excerpt *excerpt, GError **error)
{
	if (excerpt->inspection || !excerpt->method)
		return inspection_read(excerpt->inspection, excerpt->address, excerpt->size, error);

	const struct code_body *body = &excerpt->method->body;
	g_autofree uint8_t *whole = body_bytes(body);

	if (!whole) {
		error_set(error, ERROR_FAILED, "the file does not hold its bytes");
		return NULL;
	}
	return g_memdup2(whole + (excerpt->address - body->address), excerpt->size);
}

/* For the jumps within it, whose offsets count from its start. */
static const char *function_of(const struct excerpt *excerpt)
{
	if (!excerpt->method)
		return excerpt->file ? excerpt->name : NULL;

	const struct code_body *body = &excerpt->method->body;

	return body->address == excerpt->address ? body->function : NULL;
}

struct listing *excerpt_listing(const struct excerpt *excerpt, unsigned machine,
				enum disasm_syntax syntax, GError **error)
{
	const struct code_body *body = excerpt->method ? &excerpt->method->body : NULL;
	g_autofree uint8_t *bytes = bytes_of(excerpt, error);
	struct namer namer = { excerpt };
	struct listing_source source = {
		.machine = body && body->details->machine ? body->details->machine : machine,
		.syntax = syntax,
		.address = excerpt->address,
		.bytes = bytes,
		.size = excerpt->size,
		.function = function_of(excerpt),
		.body = body,
		.name_address = name_address,
		.context = &namer,
	};
	struct listing *listing = bytes ? listing_create(&source, error) : NULL;

	g_free(namer.name);
	return listing;
}
