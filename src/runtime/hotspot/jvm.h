/* The JVM in a running process. */
#pragma once

#include "process/maps.h"
#include "runtime/hotspot/vm.h"

struct jvm;

/* NULL unless this is the executable mapping of libjvm.so. */
struct jvm *jvm_create(struct remote_reader *reader, const struct process_mapping *mapping);
void jvm_destroy(struct jvm *jvm);
DEFINE_SCOPED(jvm, jvm_destroy)

/*
 * The JVM's layout and memory, which last as long as `jvm`. NULL while it starts, with
 * ERROR_MISSING, as after its exit; with any other error it is no use to ask again.
 */
const struct hotspot_vm *jvm_vm(struct jvm *jvm, GError **error);

/* Sets the flag of type bool at this address. This is the only write to another process. */
void jvm_switch_on(const struct jvm *jvm, uint64_t address);
