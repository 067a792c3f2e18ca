#include "runtime/dotnet/csharp.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
	DEEPEST_NESTING = 16,
	MOST_OWN_GENERICS = 32,
	/* A parameter may repeat a type argument, so a name could otherwise grow quadratically. */
	LONGEST_NAME = 8 << 10,
};

/* A piece of a string. */
struct span {
	const char *at;
	const char *end;
};

struct speller {
	GString *text;
	struct span class_name; /* of the last class written, which its constructors share */
	/* The generic arguments of the method's type, to which its parameters refer by number. */
	struct span arguments;
	unsigned depth;
};

static struct span span_of(const char *text)
{
	return (struct span){ text, text + strlen(text) };
}

static size_t span_length(struct span span)
{
	return (size_t)(span.end - span.at);
}

static bool starts_with(struct span span, const char *prefix)
{
	return span_length(span) >= strlen(prefix) && memcmp(span.at, prefix, strlen(prefix)) == 0;
}

static bool equals(struct span span, const char *text)
{
	return span_length(span) == strlen(text) && starts_with(span, text);
}

static bool skip(struct span *span, const char *prefix)
{
	bool found = starts_with(*span, prefix);

	span->at += found ? strlen(prefix) : 0;
	return found;
}

/* The first place of a text, or the end of the span. */
static const char *find(struct span span, const char *text)
{
	while (span.at < span.end && !starts_with(span, text))
		span.at++;
	return span.at;
}

static unsigned take_number(struct span *span)
{
	unsigned number = 0;

	for (; span->at < span->end && g_ascii_isdigit(*span->at); span->at++)
		number = number * 10 + (unsigned)(*span->at - '0');
	return number;
}

/* Takes the text up to the first of `stops` that is outside all brackets, and that character. */
static struct span take_until(struct span *span, const char *stops)
{
	struct span taken = { span->at, span->at };

	for (int depth = 0; taken.end < span->end; taken.end++) {
		char c = *taken.end;

		if (depth <= 0 && strchr(stops, c))
			break;
		depth += (c == '<' || c == '[' || c == '(') - (c == '>' || c == ']' || c == ')');
	}
	span->at = taken.end + (taken.end < span->end);
	return taken;
}

static void append(struct speller *speller, struct span span)
{
	g_string_append_len(speller->text, span.at, (gssize)span_length(span));
}

/*
 * Writes a method's name. The compiler puts the name of the method that it has taken code from in
 * angle brackets: "<Total>b__3_0" is a lambda, and "<Total>g__Add|3_1" a local function.
 */
static void append_member(struct speller *speller, struct span name, unsigned depth)
{
	struct span rest = name;

	if (depth < DEEPEST_NESTING && skip(&rest, "<")) {
		append_member(speller, take_until(&rest, ">"), depth + 1);
		if (skip(&rest, "b__")) {
			unsigned ordinal = take_number(&rest);

			ordinal = skip(&rest, "_") ? take_number(&rest) : ordinal;
			g_string_append_printf(speller->text, ".lambda#%u", ordinal + 1);
		} else if (skip(&rest, "g__")) {
			g_string_append_c(speller->text, '.');
			append(speller, take_until(&rest, "|"));
		} else if (!equals(rest, "$")) {
			append(speller, rest);
		}
		return;
	}
	/* In the name of a type, the compiler writes a hyphen for a dot. */
	if (equals(name, ".cctor") || equals(name, "-cctor")) {
		g_string_append(speller->text, "static ");
		append(speller, speller->class_name);
	} else if (equals(name, ".ctor") || equals(name, "-ctor")) {
		append(speller, speller->class_name);
	} else {
		size_t start = speller->text->len;

		append(speller, name);
		if (depth)
			g_strdelimit(speller->text->str + start, "-", '.');
	}
}

/* The name of a type whose code is shared, or of a method's generic parameter, is not known. */
static void append_placeholder(struct speller *speller, char letter, unsigned position)
{
	g_string_append_c(speller->text, letter);
	if (position)
		g_string_append_printf(speller->text, "%u", position + 1);
}

static void append_type(struct speller *speller, struct span type, unsigned position);

/* Takes and writes up to `count` generic arguments. */
static void append_arguments(struct speller *speller, struct span *arguments, unsigned count)
{
	unsigned done = 0;

	for (; done < count && span_length(*arguments); done++) {
		g_string_append(speller->text, done ? ", " : "<");
		append_type(speller, take_until(arguments, ","), done);
	}
	if (done)
		g_string_append_c(speller->text, '>');
}

/* Takes a name of the form "Space.Outer`1+Inner", in which a part may begin with angle brackets. */
static struct span take_path(struct span *type)
{
	struct span path = { type->at, type->at };

	while (type->at < type->end) {
		bool begins_part = type->at == path.at || strchr("+/.", type->at[-1]);

		if (begins_part && skip(type, "<"))
			take_until(type, ">");
		else if (strchr("<[*", *type->at))
			break;
		else
			type->at++;
	}
	path.end = type->at;
	return path;
}

/* Events write generic arguments in square brackets, like the rank of an array. */
static struct span take_argument_list(struct span *type)
{
	if (skip(type, "<"))
		return take_until(type, ">");
	if (span_length(*type) > 1 && !strchr("],*.0", type->at[1]) && skip(type, "["))
		return take_until(type, "]");
	return (struct span){ type->at, type->at };
}

static struct span without_namespace(struct span name)
{
	for (struct span rest = name; take_until(&rest, ".").end < name.end;)
		name = rest;
	return name;
}

static bool is_closure(struct span name)
{
	return starts_with(name, "<>c");
}

/* The compiler's other classes, and those local to a file, end in their name after "__". */
static struct span plain_class_name(struct span name)
{
	struct span rest = name;

	if (is_closure(name))
		return span_of("closure");
	if (!skip(&rest, "<"))
		return name;
	take_until(&rest, ">");
	rest.at = find(rest, "__");
	return skip(&rest, "__") ? rest : name;
}

/* "<PriceAsync>d__4" holds the body of an async method or an iterator. Gives that method's name. */
static bool is_state_machine(struct span name, struct span *method)
{
	if (!skip(&name, "<"))
		return false;
	*method = take_until(&name, ">");
	return span_length(*method) && (equals(name, "d") || starts_with(name, "d__"));
}

/*
 * Writes a type and those around it, each with its own generic arguments. A closure is left out
 * where what follows names the method that it belongs to. Gives whether it is a state machine.
 */
static bool append_path(struct speller *speller, struct span path, struct span arguments,
			bool method_is_generated)
{
	size_t start = speller->text->len;
	bool is_method = false;

	while (span_length(path) && speller->text->len < LONGEST_NAME) {
		struct span part = take_until(&path, "+"), method;
		struct span name = take_until(&part, "`");
		unsigned arity = take_number(&part);
		bool is_last = !span_length(path);

		if (is_closure(name) && (!is_last || method_is_generated)) {
			while (arity-- && span_length(arguments))
				take_until(&arguments, ",");
			continue;
		}
		if (speller->text->len > start)
			g_string_append_c(speller->text, '.');
		is_method = is_state_machine(name, &method);
		if (is_method) {
			append_member(speller, method, 1);
		} else {
			name = plain_class_name(name);
			append(speller, name);
			speller->class_name = without_namespace(name);
		}

		struct span class_name = speller->class_name;

		append_arguments(speller, &arguments, is_last && !is_method ? UINT_MAX : arity);
		speller->class_name = class_name;
	}
	return is_method;
}

/* The runtime has up to three names for a built-in type: in events, in perf maps and as a class. */
static const char *keyword_of(struct span name)
{
	static const char *const keywords[][4] = {
		{ "bool", "System.Boolean" },
		{ "char", "System.Char", "wchar" },
		{ "sbyte", "System.SByte", "int8" },
		{ "byte", "System.Byte", "uint8", "unsigned int8" },
		{ "short", "System.Int16", "int16" },
		{ "ushort", "System.UInt16", "uint16", "unsigned int16" },
		{ "int", "System.Int32", "int32" },
		{ "uint", "System.UInt32", "uint32", "unsigned int32" },
		{ "long", "System.Int64", "int64" },
		{ "ulong", "System.UInt64", "uint64", "unsigned int64" },
		{ "nint", "System.IntPtr", "native int", "int" },
		{ "nuint", "System.UIntPtr", "native uint", "unsigned int" },
		{ "float", "System.Single", "float32" },
		{ "double", "System.Double", "float64" },
		{ "decimal", "System.Decimal" },
		{ "string", "System.String" },
		{ "object", "System.Object" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
		for (size_t n = 1; n < G_N_ELEMENTS(keywords[i]) && keywords[i][n]; n++) {
			if (equals(name, keywords[i][n]))
				return keywords[i][0];
		}
	}
	return NULL;
}

/* Drops the kind of a type, its assembly and its modifiers. */
static struct span bare_type(struct span type)
{
	for (size_t before = 0; span_length(type) != before;) {
		before = span_length(type);
		if (skip(&type, "required_modifier ") || skip(&type, "optional_modifier "))
			take_until(&type, " ");
		else if (skip(&type, "["))
			take_until(&type, "]");
		else if (!skip(&type, " ") && !skip(&type, "class ") && !skip(&type, "valuetype "))
			skip(&type, "value class ");
	}
	for (struct span rest = type; span_length(rest);) {
		const char *word_end = take_until(&rest, " ").end;

		if (starts_with(rest, "modreq(") || starts_with(rest, "modopt("))
			return (struct span){ type.at, word_end };
	}
	return type;
}

/* "!0" is the first generic argument of the method's type, and "!!0" the method's own. */
static void append_generic_parameter(struct speller *speller, struct span reference)
{
	bool is_methods = skip(&reference, "!");
	unsigned position = take_number(&reference);
	struct span rest = speller->arguments;

	for (unsigned i = 0; i < position && span_length(rest); i++)
		take_until(&rest, ",");
	if (!is_methods && span_length(rest))
		append_type(speller, take_until(&rest, ","), position);
	else
		append_placeholder(speller,
				   is_methods && span_length(speller->arguments) ? 'U' : 'T',
				   position);
}

/* Writes a parameter or a generic argument, without its namespace. */
static void append_type(struct speller *speller, struct span type, unsigned position)
{
	if (speller->depth == DEEPEST_NESTING || speller->text->len >= LONGEST_NAME) {
		g_string_append(speller->text, "...");
		return;
	}
	type = bare_type(type);
	if (span_length(type) && type.end[-1] == '&') {
		g_string_append(speller->text, "ref ");
		type.end--;
	}
	if (starts_with(type, "fnptr ") || starts_with(type, "method ")) {
		g_string_append(speller->text, "delegate*");
		return;
	}

	struct span path = take_path(&type), arguments = take_argument_list(&type);
	const char *keyword = keyword_of(path);

	/* Events give a nested parameter without the types around it, so we drop a perf map's. */
	for (struct span rest = path; take_until(&rest, "/").end < path.end;)
		path = rest;
	speller->depth++;
	if (keyword)
		g_string_append(speller->text, keyword);
	else if (equals(path, "System.__Canon"))
		append_placeholder(speller, 'T', position);
	else if (skip(&path, "!"))
		append_generic_parameter(speller, path);
	else
		append_path(speller, without_namespace(path), arguments, false);
	speller->depth--;
	append(speller, type);
}

/* A local function gets the variables that it uses as further parameters, which are left out. */
static void append_parameters(struct speller *speller, struct span parameters)
{
	const char *separator = "";

	g_string_append_c(speller->text, '(');
	while (span_length(parameters) && speller->text->len < LONGEST_NAME) {
		struct span type = take_until(&parameters, ",");

		if (find(type, "<>c__DisplayClass") < type.end && type.end[-1] == '&')
			continue;
		g_string_append(speller->text, separator);
		append_type(speller, type, 0);
		separator = ", ";
	}
	g_string_append_c(speller->text, ')');
}

/* A perf map puts the addresses of some types in comments. */
static char *without_comments(const char *text)
{
	GString *kept = g_string_new(NULL);

	for (struct span rest = span_of(text); span_length(rest); skip(&rest, "*/")) {
		const char *comment = find(rest, " /*");

		g_string_append_len(kept, rest.at, comment - rest.at);
		rest.at = find((struct span){ comment, rest.end }, "*/");
	}
	return g_string_free(kept, FALSE);
}

/* Conversions may differ in their result alone, so C# names them by that. */
static bool append_conversion(struct speller *speller, const char *name, struct span result)
{
	static const char *const operators[][2] = {
		{ "op_Implicit", "implicit operator " },
		{ "op_Explicit", "explicit operator " },
		{ "op_CheckedExplicit", "explicit operator checked " },
	};

	for (size_t i = 0; span_length(result) && i < G_N_ELEMENTS(operators); i++) {
		if (strcmp(name, operators[i][0]) == 0) {
			g_string_append(speller->text, operators[i][1]);
			append_type(speller, result, 0);
			return true;
		}
	}
	return false;
}

/* The runtime does not say how many generic parameters a method has, so those in use are shown. */
static void append_own_generics(struct speller *speller, const char *result, const char *parameters)
{
	const char *texts[] = { result, parameters };
	unsigned highest = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		for (const char *at = texts[i]; (at = strstr(at, "!!")); at += 2) {
			struct span digits = { at + 2, at + 2 + strspn(at + 2, "0123456789") };
			unsigned position = take_number(&digits);

			highest = MAX(highest, position);
		}
	}
	for (unsigned position = 0; position <= MIN(highest, MOST_OWN_GENERICS - 1); position++) {
		g_string_append(speller->text, position ? ", " : "<");
		append_placeholder(speller, span_length(speller->arguments) ? 'U' : 'T', position);
	}
	g_string_append_c(speller->text, '>');
}

char *csharp_method_name(const char *result, const char *type, const char *name,
			 const char *parameters)
{
	struct speller speller = { g_string_sized_new(127), span_of(""), span_of("") };
	struct span rest = span_of(type);
	struct span path = take_path(&rest), arguments = take_argument_list(&rest);
	bool is_state_machine = append_path(&speller, path, arguments, *name == '<');

	/* Its parameters have become fields, so they are not known. */
	if (is_state_machine && strcmp(name, "MoveNext") == 0)
		return g_string_free(speller.text, FALSE);
	if (span_length(arguments) < LONGEST_NAME)
		speller.arguments = arguments;
	g_string_append_c(speller.text, '.');
	/* The constructor of a state machine is not that of the class around it. */
	if (is_state_machine)
		speller.class_name = span_of("new");

	g_autofree char *plain_result = without_comments(result);

	rest = span_of(plain_result);
	skip(&rest, "instance ");

	/* A perf map lacks the word. */
	bool is_generic =
		skip(&rest, "generic ") || strstr(result, "!!") || strstr(parameters, "!!");

	if (!append_conversion(&speller, name, rest))
		append_member(&speller, span_of(name), 0);
	/* A local function is also generic where only the method around it is. */
	if (is_generic && *name != '<')
		append_own_generics(&speller, result, parameters);

	g_autofree char *plain = without_comments(parameters);

	rest = span_of(plain);
	skip(&rest, "(");
	append_parameters(&speller, take_until(&rest, ")"));
	return g_string_free(speller.text, FALSE);
}
