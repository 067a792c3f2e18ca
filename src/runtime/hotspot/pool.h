/* A class's constant pool, which holds the names of its members and of all that it refers to. */
#pragma once

#include "runtime/hotspot/vm.h"

struct hotspot_pool {
	uint64_t address;
	struct vm_struct header;
};

/* A method that the class calls, in the spelling of class files. */
struct pool_callee {
	char *class;
	char *name;
	char *signature;
};

bool hotspot_pool_read(const struct hotspot_vm *vm, uint64_t address, struct hotspot_pool *pool);

/* The name of a class, like "java/lang/String", or NULL. */
char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t class);

/* The same for the pool's class. */
char *hotspot_pool_class(const struct hotspot_vm *vm, const struct hotspot_pool *pool);

/* The name of its source file, like "String.java", or NULL. */
char *hotspot_pool_source_file(const struct hotspot_vm *vm, const struct hotspot_pool *pool);

/* The text in a slot, or NULL. */
char *hotspot_pool_text(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
			uint64_t slot);

/* An array of struct pool_callee, which owns the strings. It is empty for all but small pools. */
GArray *hotspot_pool_callees(const struct hotspot_vm *vm, const struct hotspot_pool *pool);
