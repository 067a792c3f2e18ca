#include "kernel/sample_hook.h"

#include "base/scoped.h"

#include <bpf/bpf.h>

struct sample_hook {
	int jumps; /* an array of one program */
	int program;
	int target; /* or -1 */
};

static int load_program(int jumps)
{
	const struct bpf_insn code[] = {
		/* A load of 64 bits takes two instructions, and the mode BPF_IMM is 0. */
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = jumps },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_3, .imm = 0 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		/* The kernel writes the sample unless the result is 0. */
		{ BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "jitlens_hook", "Dual MIT/GPL", code,
			     G_N_ELEMENTS(code), NULL);
}

struct sample_hook *sample_hook_create(GError **error)
{
	scoped_fd jumps = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "jitlens_jumps", sizeof(uint32_t),
					 sizeof(uint32_t), 1, NULL);
	int program = jumps < 0 ? -1 : load_program(jumps);

	if (program >= 0)
		return g_memdup2(&(struct sample_hook){ g_steal_fd(&jumps), program, -1 },
				 sizeof(struct sample_hook));
	if (errno == EPERM || errno == EACCES)
		error_set(error, ERROR_DENIED, "eBPF needs root, or CAP_BPF and CAP_PERFMON");
	else
		error_set_errno(error, "the kernel refuses eBPF");
	return NULL;
}

void sample_hook_destroy(struct sample_hook *hook)
{
	fd_close(&hook->program);
	fd_close(&hook->jumps);
	g_free(hook);
}

int sample_hook_program(const struct sample_hook *hook)
{
	return hook->program;
}

bool sample_hook_add(struct sample_hook *hook, int program, int next, GError **error)
{
	const uint32_t only = 0;

	if ((hook->target >= 0 && bpf_map_update_elem(next, &only, &hook->target, BPF_ANY) < 0) ||
	    bpf_map_update_elem(hook->jumps, &only, &program, BPF_ANY) < 0)
		return fail_errno(error, "the kernel refuses to link our eBPF programs");
	hook->target = program;
	return true;
}
