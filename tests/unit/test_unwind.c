/* aarch64 cannot be sampled here, so its stacks are made by hand. */
#include "unit.h"

#include "unwind/unwinder.h"

#include <elf.h>
#include <fcntl.h>

#define STACK UINT64_C(0x7ffc0000)
#define SIGNATURE UINT64_C(0x2a00000000000000)

enum {
	BODY = 0x40000000,
	FP = 29,
	LR,
	SP,
	PC
};

static const uint32_t code[] = {
	0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
	0x910003fd, /* mov x29, sp */
	0x94000000, /* bl */
	0xa8c27bfd, /* ldp x29, x30, [sp], #32 */
	0xd65f03c0, /* ret */
};
static const struct sighting body = { BODY, sizeof(code), ORIGIN_PERF_MAP };

static bool locate(void *image, uint64_t address, struct code_site *site)
{
	if (address - BODY < sizeof(code))
		*site = (struct code_site){ .generated = true, .body = &body };
	else if (address - 1 < BODY)
		*site = (struct code_site){ .image = image, .image_address = address };
	return site->body || site->image;
}

static uint8_t *bytes(void *context G_GNUC_UNUSED, const struct sighting *sighting)
{
	return g_memdup2(code, sighting->size);
}

static void unwind(struct elf_image *image, uint64_t pc, uint64_t fp, uint64_t lr,
		   const uint64_t stack[8], struct unwound *result)
{
	scoped(unwinder) unwinder = unwinder_create();
	const uint64_t registers[] = { fp, lr, STACK, pc };
	struct user_state state = { EM_AARCH64, UINT64_C(15) << FP,
				    cursor_over(registers, sizeof(registers)),
				    cursor_over(stack, 8 * sizeof(*stack)), true };

	unwinder_run(unwinder, &state, &(struct code_locator){ locate, bytes, .context = image },
		     127, result);
}

TEST(generated_code_at_every_instruction)
{
	/* Our frame, where it exists, and then the caller's, which leads out of the copy. */
	const uint64_t before[8] = { STACK + 4096, BODY + 12 };
	const uint64_t during[8] = { STACK + 32, BODY + 12 + SIGNATURE, 0,
				     0,		 STACK + 4096,		BODY + 12 };
	const struct {
		const uint64_t *stack;
		uint64_t fp, lr;
	} states[] = {
		{ before, STACK, BODY + 12 }, { during, STACK + 32, BODY + 12 },
		{ during, STACK, 0 },	      { during, STACK, 0 },
		{ before, STACK, BODY + 12 },
	};
	struct unwound result;

	for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
		unwind(NULL, BODY + 4 * i, states[i].fp, states[i].lr, states[i].stack, &result);
		assert_int_equal(result.count, 3);
		assert_int_equal(result.frames[1].identity, BODY + 11);
		assert_int_equal(result.end, STACK_CUT_COPY);
	}
}

TEST(call_frame_information_of_a_real_library)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
	scoped(elf_image) image = elf_image_open(open(path, O_RDONLY), path, NULL);
	const uint64_t stack[8] = { STACK + 4096, BODY + 12 };
	uint64_t puts;
	struct unwound result;

	if (!image) {
		assert_null(g_getenv("CI"));
		skip();
	}
	assert_true(elf_image_export(image, "puts", &puts));
	/* At the entry the caller is in the link register; one instruction on, on the stack. */
	unwind(image, puts, 0, BODY + 4, stack, &result);
	assert_int_equal(result.frames[1].identity, BODY + 3);
	unwind(image, puts + 4, 0, BODY + 4, stack, &result);
	assert_int_equal(result.frames[1].identity, BODY + 11);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generated_code_at_every_instruction),
		cmocka_unit_test(call_frame_information_of_a_real_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
