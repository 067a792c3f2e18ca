#include "kernel/event.h"

#include "base/scoped.h"
#include "base/text.h"
#include "kernel/event_names.h"
#include "kernel/pmu.h"
#include "kernel/tracefs.h"

#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <string.h>

#define MODIFIERS "ukhIGHpPDe"

enum {
	MOST_PRECISE = 3
};

/* One event as it was typed: HEAD[/TERMS/][:MODIFIERS]. */
struct spelling {
	const char *text;
	const char *head;
	const char *terms; /* or NULL */
	const char *modifiers;
};

static void event_destroy(struct event *event)
{
	g_free(event->name);
	g_free(event->tracepoint);
	g_free(event->filter);
	g_free(event->exclusion);
	g_free(event->unit);
	g_free(event->cpus);
	g_free(event);
}

static struct event *add_event(GPtrArray *events, const char *name)
{
	struct event *event = g_new0(struct event, 1);

	event->name = g_strdup(name);
	event->attr.size = sizeof(event->attr);
	event->scale = 1;
	g_ptr_array_add(events, event);
	return event;
}

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS)];
}

/* A group's modifiers come second, and add to those of its events. */
static void apply_privilege(struct event *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;

	if (!strpbrk(modifiers, "ukh"))
		return;
	if (!event->privilege_given)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	event->privilege_given = true;
	attr->exclude_user &= !strchr(modifiers, 'u');
	attr->exclude_kernel &= !strchr(modifiers, 'k');
	attr->exclude_hv &= !strchr(modifiers, 'h');
}

static bool apply_modifiers(struct event *event, const char *modifiers, GError **error)
{
	struct perf_event_attr *attr = &event->attr;
	bool leads = !event->leader || event->leader == event;
	unsigned precision = attr->precise_ip;

	if (*modifiers && !are_modifiers(modifiers))
		return fail(error, ERROR_USAGE, "'%s' is not a set of modifiers, which are %s",
			    modifiers, MODIFIERS);
	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p';
	if (precision > MOST_PRECISE)
		return fail(error, ERROR_USAGE, "the modifier p may stand three times at most");
	apply_privilege(event, modifiers);
	event->most_precise |= !!strchr(modifiers, 'P');
	attr->precise_ip = event->most_precise ? MOST_PRECISE : precision;
	attr->exclude_idle |= !!strchr(modifiers, 'I');
	attr->pinned |= leads && strchr(modifiers, 'D');
	attr->exclusive |= leads && strchr(modifiers, 'e');
	if (strpbrk(modifiers, "GH")) {
		attr->exclude_guest = !strchr(modifiers, 'G');
		attr->exclude_host = !strchr(modifiers, 'H');
	} else if (attr->precise_ip) {
		/* Precise sampling cannot follow into a virtual machine. */
		attr->exclude_guest = 1;
	}
	return true;
}

static bool apply_rate(struct event *event, const char *term, const char *value, GError **error)
{
	uint64_t number;

	if (!term_number(term, value ? value : "", &number, error))
		return false;
	event->attr.freq = strcmp(term, "freq") == 0;
	event->attr.sample_period = number;
	return number || fail(error, ERROR_USAGE, "%s must be above 0", term);
}

/* `pmu` is NULL for an event that takes only the common terms. */
static bool apply_terms(struct event *event, const char *pmu, const char *terms, GError **error)
{
	g_auto(GStrv) items = g_strsplit(terms ? terms : "", ",", -1);
	bool ok = true;

	for (char **item = items; ok && *item; item++) {
		char *value = strchr(*item, '=');

		if (value)
			*value++ = '\0';
		g_strstrip(*item);
		if (strcmp(*item, "period") == 0 || strcmp(*item, "freq") == 0) {
			ok = apply_rate(event, *item, value, error);
		} else if (strcmp(*item, "name") == 0 && value && *value) {
			g_free(event->name);
			event->name = g_strstrip(g_strdelimit(g_strdup(value), "'", ' '));
		} else if (pmu) {
			ok = pmu_apply_term(pmu, event, *item, value, error);
		} else {
			ok = fail(error, ERROR_USAGE,
				  "%s has no term '%s' (its terms: period, freq, name)",
				  event->name, *item);
		}
	}
	return ok;
}

static bool finish(struct event *event, const char *pmu, const struct spelling *typed,
		   GError **error)
{
	return apply_terms(event, pmu, typed->terms, error) &&
	       apply_modifiers(event, typed->modifiers, error);
}

static bool refuse_tracepoint(int tracefs, const char *name, GError **error)
{
	g_auto(GStrv) known = tracefs_tracepoints(tracefs, "*:*");
	g_autofree char *hint =
		text_suggest(name, (const char *const *)known, g_strv_length(known), "");

	return fail(error, ERROR_USAGE, "no tracepoint matches '%s'%s", name,
		    *hint ? hint : "; see jitlens list tracepoint");
}

static bool add_tracepoints(GPtrArray *events, const struct spelling *typed, GError **error)
{
	scoped_fd tracefs = tracefs_open(error);

	if (tracefs < 0) {
		g_prefix_error(error, "cannot look up %s: ", typed->head);
		return false;
	}

	g_auto(GStrv) names = tracefs_tracepoints(tracefs, typed->head);

	for (char **name = names; *name; name++) {
		g_autofree char *id = tracefs_tracepoint_file(tracefs, *name, "id");

		if (!id)
			return fail_errno(error, "cannot read the id of %s in tracefs", *name);

		struct event *event = add_event(events, *name);

		event->tracepoint = g_strdup(*name);
		event->attr.type = PERF_TYPE_TRACEPOINT;
		event->attr.config = strtoull(id, NULL, 10);
		if (!finish(event, NULL, typed, error))
			return false;
	}
	return *names || refuse_tracepoint(tracefs, typed->head, error);
}

/* "; did you mean sched:sched_switch?" for sched_switch, or "". */
static char *suggest_system(const char *name)
{
	scoped_fd tracefs = tracefs_open(NULL);
	g_autofree char *pattern = g_strconcat("*:", name, NULL);
	g_auto(GStrv) found = tracefs_tracepoints(tracefs, pattern);

	return *found ? g_strdup_printf("; did you mean %s?", *found) : g_strdup("");
}

static bool refuse_name(const char *name, GError **error)
{
	g_autoptr(GArray) known = named_events();
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < known->len; i++) {
		const struct named_event *event = &g_array_index(known, struct named_event, i);

		g_ptr_array_add(names, (void *)event->name);
		if (event->alias)
			g_ptr_array_add(names, (void *)event->alias);
	}

	g_autofree char *near = text_suggest(name, (const char **)names->pdata, names->len, "");
	g_autofree char *hint = *near ? g_steal_pointer(&near) : suggest_system(name);

	return fail(error, ERROR_USAGE, "unknown event '%s'%s", name,
		    *hint ? hint : "; see jitlens list");
}

/* A PMU's event without the PMU's name: every PMU that has one counts. */
static bool add_pmu_events(GPtrArray *events, const struct spelling *typed, GError **error)
{
	g_auto(GStrv) pmus = pmu_list();
	guint before = events->len;

	for (char **pmu = pmus; *pmu; pmu++) {
		g_autofree char *terms = pmu_event_terms(*pmu, typed->head);
		struct event *event = terms ? add_event(events, typed->text) : NULL;

		if (event && !(pmu_select(*pmu, event, error) &&
			       pmu_apply_term(*pmu, event, typed->head, NULL, error) &&
			       finish(event, *pmu, typed, error)))
			return false;
	}
	return events->len > before || refuse_name(typed->head, error);
}

static bool find_raw_event(const char *name, struct named_event *found)
{
	guint64 config;

	if (name[0] != 'r' ||
	    !g_ascii_string_to_unsigned(name + (g_str_has_prefix(name, "r0x") ? 3 : 1), 16, 0,
					UINT64_MAX, &config, NULL))
		return false;
	*found = (struct named_event){ .type = PERF_TYPE_RAW, .config = config };
	return true;
}

static bool find_fixed_event(const char *name, struct named_event *found)
{
	return named_event_find(name, found) || find_raw_event(name, found);
}

static bool add_spelt(GPtrArray *events, const struct spelling *typed, GError **error)
{
	struct named_event fixed;

	if (strchr(typed->head, ':'))
		return add_tracepoints(events, typed, error);
	if (find_fixed_event(typed->head, &fixed)) {
		struct event *event = add_event(events, typed->text);

		event->attr.type = fixed.type;
		event->attr.config = fixed.config;
		event->tool = fixed.tool;
		return finish(event, NULL, typed, error);
	}
	if (!typed->terms)
		return add_pmu_events(events, typed, error);

	struct event *event = add_event(events, typed->text);

	return pmu_select(typed->head, event, error) && finish(event, typed->head, typed, error);
}

/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
static bool add_breakpoint(GPtrArray *events, const char *text, GError **error)
{
	struct event *event = add_event(events, text);
	struct perf_event_attr *attr = &event->attr;
	const char *address = strchr(text, ':') + 1;
	char *at;

	attr->type = PERF_TYPE_BREAKPOINT;
	attr->sample_period = 1;
	attr->bp_addr = strtoull(address, &at, 0);
	if (*at == '/')
		attr->bp_len = strtoull(at + 1, &at, 10);
	if (!g_ascii_isdigit(*address) || (*at && *at != ':'))
		return fail(error, ERROR_USAGE, "'%s' is not mem:ADDRESS[/LENGTH][:rwx]", text);
	for (at += *at == ':'; *at && strchr("rwx", *at); at++)
		attr->bp_type |= *at == 'r'   ? HW_BREAKPOINT_R
				 : *at == 'w' ? HW_BREAKPOINT_W
					      : HW_BREAKPOINT_X;
	if (!attr->bp_type)
		attr->bp_type = HW_BREAKPOINT_RW;
	if (!attr->bp_len)
		attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : sizeof(int);
	return apply_modifiers(event, at + (*at == ':'), error);
}

static bool add_single(GPtrArray *events, const char *text, GError **error)
{
	g_autofree char *head = g_strdup(text);
	struct spelling typed = { .text = text, .head = head, .modifiers = "" };
	char *open = strchr(head, '/'), *close = strrchr(head, '/'), *colon = strrchr(head, ':');
	struct named_event fixed;

	if (!*text)
		return fail(error, ERROR_USAGE, "an event's name is empty");
	if (g_str_has_prefix(text, "mem:"))
		return add_breakpoint(events, text, error);
	if (open && open == close)
		return fail(error, ERROR_USAGE, "'%s' lacks the / that ends its terms", text);
	if (open) {
		*open = *close = '\0';
		typed.terms = open + 1;
		typed.modifiers = close + 1 + (close[1] == ':');
	} else if (colon) {
		*colon = '\0';
		if (are_modifiers(colon + 1) || strchr(head, ':') || find_fixed_event(head, &fixed))
			typed.modifiers = colon + 1;
		else
			*colon = ':';
	}
	return add_spelt(events, &typed, error);
}

/* Up to the first comma that is neither in a group nor among terms. */
static size_t item_length(const char *text)
{
	const char *at = text, *event = text;
	bool in_group = false, in_terms = false;

	for (; *at && (*at != ',' || in_group || in_terms); at++) {
		if (*at == '/' && !g_str_has_prefix(event + strspn(event, " "), "mem:"))
			in_terms = !in_terms;
		if (*at == '{' || *at == '}')
			in_group = *at == '{';
		if (!in_terms && (*at == '{' || *at == ','))
			event = at + 1;
	}
	return (size_t)(at - text);
}

static bool add_list(GPtrArray *events, const char *text, GError **error);

static bool add_group(GPtrArray *events, const char *text, GError **error)
{
	const char *open = strchr(text, '{'), *close = strchr(open, '}');
	guint first = events->len;

	if (!close || strchr(open + 1, '{') || (close[1] && close[1] != ':'))
		return fail(error, ERROR_USAGE, "'%s' is not a group such as {cycles,faults}:u",
			    text);

	g_autofree char *members = g_strndup(open + 1, (size_t)(close - open - 1));

	if (!add_list(events, members, error))
		return false;
	for (guint i = first; i < events->len; i++) {
		struct event *event = events->pdata[i];

		event->leader = events->pdata[first];
		if (!apply_modifiers(event, close[1] ? close + 2 : "", error))
			return false;
	}
	return true;
}

static bool add_list(GPtrArray *events, const char *text, GError **error)
{
	for (;; text++) {
		size_t length = item_length(text);
		g_autofree char *item = g_strstrip(g_strndup(text, length));

		if (!(strchr(item, '{') ? add_group : add_single)(events, item, error))
			return false;
		text += length;
		if (!*text)
			return true;
	}
}

bool event_list_parse(GPtrArray **events, const char *text, GError **error)
{
	if (!*events)
		*events = g_ptr_array_new_with_free_func((GDestroyNotify)event_destroy);

	guint first = (*events)->len;

	if (!add_list(*events, text, error)) {
		g_ptr_array_set_size(*events, (int)first);
		return false;
	}
	((struct event *)(*events)->pdata[first])->starts_list = true;
	return true;
}

static char *plain_name_of(const struct perf_event_attr *attr)
{
	g_autoptr(GArray) known = named_events();
	/* On a machine with two kinds of core, the upper half says which kind. */
	uint32_t config = (uint32_t)attr->config;

	for (guint i = 0; i < known->len; i++) {
		const struct named_event *event = &g_array_index(known, struct named_event, i);

		if (event->type == attr->type && event->config == config)
			return g_strdup(event->name);
	}
	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("raw 0x%llx", attr->config);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return g_strdup_printf("tracepoint %llu", attr->config);
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return g_strdup_printf("mem:0x%llx:%s%s%s", attr->bp_addr,
				       attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
				       attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
				       attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
	return g_strdup_printf("type %u config 0x%llx", attr->type, attr->config);
}

char *event_name_of(const struct perf_event_attr *attr)
{
	g_autofree char *plain = plain_name_of(attr);
	bool limited = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
	/* perf leaves guests out by itself where there is another modifier. */
	bool sided = attr->exclude_host || attr->exclude_guest == (limited || attr->precise_ip);
	g_autofree char *modifiers = g_strdup_printf(
		"%s%s%s%.*s%s%s", limited && !attr->exclude_kernel ? "k" : "",
		limited && !attr->exclude_user ? "u" : "", limited && !attr->exclude_hv ? "h" : "",
		(int)attr->precise_ip, "ppp", sided && !attr->exclude_host ? "H" : "",
		sided && !attr->exclude_guest ? "G" : "");

	return g_strconcat(plain, *modifiers ? ":" : "", modifiers, NULL);
}

void event_restrict_to_user(struct event *event)
{
	g_autofree char *name = event->name;
	const char *colon = strrchr(name, ':');
	bool joins = strchr(name, '/') || (colon && are_modifiers(colon + 1));

	event->name = g_strconcat(name, joins ? "u" : ":u", NULL);
	apply_privilege(event, "u");
}
