#include "code/stable_name.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* What differs between runs: `lead` and then at least `shortest` of `characters`, after `mark`. */
static const struct serial {
	const char *mark;
	const char *lead;
	const char *characters;
	size_t shortest;
} serials[] = {
	/* The JVM's hidden classes, as it prints them and as JVMTI agents do */
	{ "", "/0x", HEX, 9 },
	{ "", ".0x", HEX, 9 },
	/* Lambdas and method handles; JDK 8 adds a hash code in place of the address */
	{ LAMBDA_CLASS_MARK, "$", DIGITS "/", 1 },
	{ "LambdaForm$MH", "/", DIGITS, 1 },
	{ "LambdaForm$DMH", "/", DIGITS, 1 },
	{ "LambdaForm$BMH", "/", DIGITS, 1 },
	/* Java's proxies and reflection */
	{ "$Proxy", "", DIGITS, 1 },
	{ "jdk.proxy", "", DIGITS, 1 },
	{ "jdk.MHProxy", "", DIGITS, 1 },
	{ "GeneratedMethodAccessor", "", DIGITS, 1 },
	{ "GeneratedConstructorAccessor", "", DIGITS, 1 },
	{ "GeneratedSerializationConstructorAccessor", "", DIGITS, 1 },
	/* Java's libraries that generate classes */
	{ "CGLIB", "$$", HEX "_", 1 },
	{ "ByGuice", "$$", HEX, 1 },
	{ "$ByteBuddy", "$", ALPHANUMERIC, 8 },
	{ "$auxiliary", "$", ALPHANUMERIC, 8 },
	{ "$HibernateProxy", "$", ALPHANUMERIC, 8 },
	{ "$MockitoMock", "$", ALPHANUMERIC, 8 },
	{ "_$$_jvst", "", HEX "_", 1 },
	{ "_$$_javassist", "_", DIGITS, 1 },
	/* .NET's expression trees, regular expressions, proxies and stubs */
	{ "dynamicClass.lambda_method", "", DIGITS, 1 },
	{ "dynamicClass.Regex", "", DIGITS, 1 },
	{ "generatedProxy", "_", DIGITS, 1 },
	{ "stub<", "", DIGITS, 1 },
	/* A parameter of a dynamic method in .NET, which has the address of its type for a name */
	{ "pMT", ": 0x", HEX, 1 },
	/* Ruby's classes without a name, and the templates of Rails */
	{ "_erb", "__", DIGITS "_", 9 },
	{ "#<Class", ":0x", HEX, 9 },
	{ "#<Module", ":0x", HEX, 9 },
};

static void drop_serial(GString *name, const struct serial *serial)
{
	const char *sought = *serial->mark ? serial->mark : serial->lead;
	size_t lead = strlen(serial->lead);

	for (const char *at = name->str; (at = strstr(at, sought));) {
		const char *start = at + strlen(serial->mark);
		size_t length = strncmp(start, serial->lead, lead) == 0
					? strspn(start + lead, serial->characters)
					: 0;

		/* A word that merely starts like a serial number stays whole. */
		if (length >= serial->shortest && !g_ascii_isalnum(start[lead + length]))
			g_string_erase(name, start - name->str, (gssize)(lead + length));
		else
			at++;
	}
}

void name_make_stable(GString *name)
{
	const char *arrow = strstr(strstr(name->str, LAMBDA_CLASS_MARK) ?: "", LAMBDA_ARROW);

	if (arrow)
		g_string_erase(name, 0, arrow + strlen(LAMBDA_ARROW) - name->str);
	for (size_t i = 0; i < G_N_ELEMENTS(serials); i++)
		drop_serial(name, &serials[i]);
}

const char *name_stable(struct arena *arena, const char *name)
{
	g_autoptr(GString) stable = g_string_new(name);

	name_make_stable(stable);
	return name[stable->len] && stable->len ? arena_string(arena, stable->str) : name;
}
