#include "cmd/browsing.h"

#include "base/clock.h"
#include "cmd/reading.h"

const struct option_spec listing_options[] = {
	{ OPTION_CALL, 'M', "disassembler-style", "STYLE", "att or intel (att)",
	  offsetof(struct listing_style, syntax), parse_syntax, .choices = "att intel" },
	{ OPTION_FLAG, 0, "asm-raw", NULL, "show each instruction's bytes",
	  offsetof(struct listing_style, raw_bytes) },
	{ OPTION_FLAG, 0, "no-source", NULL, "put no source lines between the instructions",
	  offsetof(struct listing_style, no_source) },
	{ OPTION_END },
};

bool browse_recording(struct terminal *terminal, struct browser_options options,
		      const struct replay *replay, const struct profile *profile,
		      const struct subject *subject, struct invocation *call, GError **error)
{
	options.machine = replay_machine(replay);

	scoped(browser) browser = browser_create(terminal, &options, call->notices, error);

	if (!browser)
		return false;
	browser_show(browser, profile, replay_lost(replay));
	if (subject)
		browser_start_at(browser, subject);
	browser_run(browser, -1, TIME_NEVER);
	return true;
}
