#include "base/json.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

static void write_safe_run(struct out *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '<') {
			out_string(out, "\\u003c");
			continue;
		}
		if (text[i] == '"' || text[i] == '\\')
			out_char(out, '\\');
		out_char(out, text[i]);
	}
}

static void write_quoted(struct out *out, const char *text)
{
	const char *end = text + strlen(text);

	out_char(out, '"');
	while (text < end) {
		size_t safe = text_safe_length(text, (size_t)(end - text));

		write_safe_run(out, text, safe);
		text += safe;
		if (text == end)
			break;

		gunichar character = g_utf8_get_char_validated(text, end - text);

		if (character <= 0xffff) {
			out_printf(out, "\\u%04x", character);
			text = g_utf8_next_char(text);
		} else {
			out_printf(out, "\\\\x%02x", (unsigned char)*text++);
		}
	}
	out_char(out, '"');
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		out_char(json->out, ',');
	json->needs_comma = true;
	if (key) {
		write_quoted(json->out, key);
		out_char(json->out, ':');
	}
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	out_char(json->out, bracket);
	json->needs_comma = false;
	json->depth++;
}

static void close_bracket(struct json *json, char bracket)
{
	out_char(json->out, bracket);
	json->needs_comma = --json->depth > 0;
	if (!json->depth)
		out_char(json->out, '\n');
}

void json_object_begin(struct json *json, const char *key)
{
	open_bracket(json, key, '{');
}

void json_object_end(struct json *json)
{
	close_bracket(json, '}');
}

void json_array_begin(struct json *json, const char *key)
{
	open_bracket(json, key, '[');
}

void json_array_end(struct json *json)
{
	close_bracket(json, ']');
}

void json_null(struct json *json, const char *key)
{
	begin_value(json, key);
	out_string(json->out, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	out_string(json->out, value ? "true" : "false");
}

void json_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	if (value < 0)
		out_char(json->out, '-');
	out_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	out_decimal(json->out, value, 0, ' ');
}

void json_double(struct json *json, const char *key, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	out_string(json->out, g_ascii_formatd(text, sizeof(text), "%.10g", value));
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	write_quoted(json->out, text);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	begin_value(json, key);
	out_string(json->out, "\"0x");
	out_hex(json->out, address, 0, '0');
	out_char(json->out, '"');
}

void json_hex_bytes(struct json *json, const char *key, const uint8_t *bytes, size_t size)
{
	begin_value(json, key);
	out_char(json->out, '"');
	out_hex_bytes(json->out, bytes, size);
	out_char(json->out, '"');
}

void json_time(struct json *json, const char *key, uint64_t time)
{
	if (time == TIME_NEVER) {
		json_null(json, key);
		return;
	}
	json_uint(json, key, time / SECOND);
	out_char(json->out, '.');
	out_decimal(json->out, time % SECOND, 9, '0');
}
