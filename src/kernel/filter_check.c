#include "kernel/filter_check.h"

#include "base/text.h"

#include <event-parse.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum field_kind {
	FIELD_ABSENT,
	FIELD_NUMBER,
	FIELD_TEXT,
};

struct check {
	const char *at;
	struct tep_event *event; /* or NULL */
	GPtrArray *names;	 /* of its fields */
	char *mistake;
};

static bool stumble(struct check *check, const char *mistake)
{
	check->mistake = g_strdup(mistake);
	return false;
}

static bool take(struct check *check, const char *token)
{
	check->at += strspn(check->at, " \t");
	if (!g_str_has_prefix(check->at, token))
		return false;
	check->at += strlen(token);
	return true;
}

static bool take_any(struct check *check, const char *const *tokens)
{
	while (*tokens && !take(check, *tokens))
		tokens++;
	return *tokens;
}

static enum field_kind kind_of(const struct check *check, const char *name)
{
	const struct tep_format_field *field =
		check->event ? tep_find_any_field(check->event, name) : NULL;

	if (field) {
		bool text = strstr(field->type, "char") &&
			    field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_POINTER);

		return text ? FIELD_TEXT : FIELD_NUMBER;
	}
	/* Every event can be filtered on these too. */
	if (g_ascii_strcasecmp(name, "comm") == 0)
		return FIELD_TEXT;
	if (g_ascii_strcasecmp(name, "cpu") == 0 || strcmp(name, "common_cpu") == 0)
		return FIELD_NUMBER;
	return FIELD_ABSENT;
}

static bool check_text(struct check *check)
{
	if (!take_any(check, (const char *const[]){ "==", "!=", "~", NULL }))
		return stumble(check, "this field is text, which takes ==, != or ~");
	take(check, "");

	const char *end =
		*check->at == '"' || *check->at == '\'' ? strchr(check->at + 1, *check->at) : NULL;

	if (!end)
		return stumble(check, "text in quotes is expected");
	check->at = end + 1;
	return true;
}

static bool check_number(struct check *check)
{
	static const char *const operators[] = { "==", "!=", "<=", ">=", "<", ">", "&", NULL };
	char *end;

	take(check, "");
	if (g_str_has_prefix(check->at, "&&") || !take_any(check, operators))
		return stumble(check, "this field is a number, which takes == != < <= > >= or &");
	take(check, "");
	g_ascii_strtoull(check->at, &end, 0);
	if (end == check->at || g_ascii_isalnum(*end))
		return stumble(check, "a number is expected");
	check->at = end;
	return true;
}

static bool check_comparison(struct check *check)
{
	g_autofree char *name = g_strndup(check->at, strspn(check->at, NAME_CHARACTERS));
	enum field_kind kind = kind_of(check, name);

	if (!*name)
		return stumble(check, "the name of a field is expected");
	if (kind == FIELD_ABSENT) {
		g_autofree char *hint = text_suggest(name, (const char *const *)check->names->pdata,
						     check->names->len, "");

		check->mistake = g_strdup_printf("it has no field '%s'%s", name, hint);
		return false;
	}
	check->at += strlen(name);
	take(check, ".ustring");
	return kind == FIELD_TEXT ? check_text(check) : check_number(check);
}

static bool check_expression(struct check *check)
{
	unsigned depth = 0;

	do {
		while (take_any(check, (const char *const[]){ "(", "!", NULL }))
			depth += check->at[-1] == '(';
		if (!check_comparison(check))
			return false;
		while (depth && take(check, ")"))
			depth--;
	} while (take_any(check, (const char *const[]){ "&&", "||", NULL }));
	if (*check->at)
		return stumble(check, *check->at == ')' ? "this ) has no ("
							: "&&, || or the end is expected");
	return !depth || stumble(check, "a ) is missing");
}

static void add_names(GPtrArray *names, const struct tep_format_field *field)
{
	for (; field; field = field->next)
		g_ptr_array_add(names, field->name);
}

char *filter_explain(const char *filter, const char *format)
{
	struct tep_handle *formats = tep_alloc();
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	struct check check = { .at = filter, .names = names };
	GString *text = g_string_new(NULL);

	tep_parse_event(formats, format, strlen(format), "");
	check.event = tep_get_first_event(formats);
	if (check.event) {
		add_names(names, check.event->format.fields);
		add_names(names, check.event->format.common_fields);
	}
	if (check_expression(&check))
		g_string_printf(text, "the kernel refuses it\n%s", filter);
	else
		g_string_printf(text, "%s\n%s\n%*s^", check.mistake, filter,
				(int)(check.at - filter), "");
	for (guint i = 0; i < names->len; i++)
		g_string_append_printf(text, "%s%s",
				       i ? ", " : "\nits fields: ", (const char *)names->pdata[i]);
	g_free(check.mistake);
	tep_free(formats);
	return g_string_free(text, FALSE);
}
