/* The Dolphin emulator, which writes a perf map of the guest's code. */
#include "runtime/names.h"

#define DOLPHIN_VARIABLE "PERF_BUILDID_DIR"

/* Dolphin takes this variable for a sign that perf has started it. The value is perf's. */
static void prepare(struct jit_launch *launch)
{
	g_autofree char *folder = g_build_filename(g_get_home_dir(), ".debug", NULL);

	if (!jit_launch_getenv(launch, DOLPHIN_VARIABLE))
		jit_launch_setenv(launch, DOLPHIN_VARIABLE, folder);
}

static bool setting_is_ours(const struct jit_launch *launch, char **argv, char **envp)
{
	return jit_launch_was_kept(launch, envp, DOLPHIN_VARIABLE) && !g_getenv(DOLPHIN_VARIABLE) &&
	       !count_in_words(argv, "PerfMapDir");
}

/* "JIT_PPC_00003114" or "JIT_PPC_main_00003114", where the digits are the guest's address. */
static char *parse_symbol(const char *symbol, enum code_tier *tier)
{
	const char *name = symbol_after(symbol, "JIT_PPC_");

	if (!name) {
		*tier = TIER_STUB;
		return symbol_after(symbol, "JIT_") ? g_strdup(symbol) : NULL;
	}

	const char *digits = strrchr(name, '_');

	*tier = TIER_JIT;
	return digits ? symbol_part(name, digits) : g_strdup(symbol);
}

static const char *const folder_options[] = { "Core.PerfMapDir=", NULL };

const struct runtime dolphin_runtime = {
	.name = "Dolphin",
	.files = "dolphin-emu*",
	.prepare = prepare,
	.map_setting = { SIGN_ANONYMOUS_CODE, "start it with -C Dolphin.Core.PerfMapDir=/tmp",
			 setting_is_ours },
	.folder_options = folder_options,
	.parse_symbol = parse_symbol,
};
