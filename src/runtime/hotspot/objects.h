/*
 * Objects in the Java heap. The collector may move one while we read it, so the caller must check
 * whatever it gets.
 */
#pragma once

#include "runtime/hotspot/flags.h"
#include "runtime/hotspot/zgc.h"

/* How this JVM stores references and strings. */
struct hotspot_objects {
	const struct hotspot_vm *vm;
	bool compressed;
	uint64_t base; /* of compressed references */
	unsigned shift;
	bool uses_zgc;
	struct zgc zgc;
	uint32_t header_size;
	uint32_t array_length, array_data;
	uint32_t string_value, string_coder;
};

/* Fails until the JVM has loaded its first classes. `vm` must outlive the result. */
bool hotspot_objects_init(struct hotspot_objects *objects, const struct hotspot_vm *vm,
			  const struct hotspot_flag flags[FLAG_COUNT]);

/* One of the classes that the JVM itself relies on, by a name like "java/lang/Class"; or 0. */
uint64_t hotspot_known_class(const struct hotspot_vm *vm, const char *name);

/* The offset of a field that a class declares, or 0. */
uint32_t hotspot_field_offset(const struct hotspot_vm *vm, uint64_t class, const char *name);

/* The object that one of the JVM's own handles refers to, or 0. */
uint64_t hotspot_object_of_handle(const struct hotspot_objects *objects, uint64_t handle);

/* The object that the field at this address refers to, or 0. */
uint64_t hotspot_object_of_field(const struct hotspot_objects *objects, uint64_t address);

/* The name of an object's class, such as "java/lang/Thread"; or NULL. It needs JDK 17 or later. */
char *hotspot_object_class_name(const struct hotspot_objects *objects, uint64_t object);

/* A java.lang.String of up to 1024 bytes, in UTF-8; or NULL. */
char *hotspot_string_read(const struct hotspot_objects *objects, uint64_t string);
