/* A Java method, from the JVM's Method structure. */
#pragma once

#include "base/cursor.h"
#include "code/sighting.h"
#include "runtime/hotspot/vm.h"

struct hotspot_method {
	char *symbol;	      /* "int app.Hot.hot(int)", as the JVM's own perf map has it */
	const char *function; /* the same without the result's type */
	char *lambda;	   /* for the class of a lambda, the function that it stands for; or NULL */
	char *file;	   /* "app/Hot.java", or NULL */
	uint64_t bytecode; /* the address of its bytecode */
	uint32_t bytecode_size;
	GArray *lines; /* read on first use */
	bool has_lines;
};

/*
 * Reads the method that a Method* points to, such as the one in an interpreter frame. Any address
 * may be tried: the result is NULL unless it leads to a class, a name and a well-formed signature.
 * It takes about a dozen reads. The address may get another method once the class is unloaded.
 */
struct hotspot_method *hotspot_method_read(const struct hotspot_vm *vm, uint64_t address);
void hotspot_method_destroy(struct hotspot_method *method);
DEFINE_SCOPED(hotspot_method, hotspot_method_destroy)

/* The source line of an offset into the bytecode, or 0. */
uint32_t hotspot_method_line(const struct hotspot_vm *vm, struct hotspot_method *method,
			     uint32_t offset);

/* An array of struct code_line, whose offsets are those of the bytecode. It borrows `file`. */
GArray *hotspot_method_lines(const struct hotspot_vm *vm, struct hotspot_method *method);

/* The next number in one of the JVM's compressed tables. */
uint32_t hotspot_number(const struct hotspot_vm *vm, struct cursor *cur);
