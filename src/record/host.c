#include "record/host.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/pack.h"
#include "base/scoped.h"
#include "machine/dso.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

static void set_text(struct perf_meta *meta, enum feature feature, const char *text)
{
	GByteArray *body = g_byte_array_new();

	feature_pack_string(body, text);
	perf_meta_take_feature(meta, feature, body);
}

/* Only the first CPU's entry is read: the whole file is slow on a large machine. */
static void describe_processor(struct perf_meta *meta)
{
	scoped_fd fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	char text[1024] = "";
	char *line = fd >= 0 && read_at(fd, text, sizeof(text) - 1, 0) > 0
			     ? strstr(text, "model name")
			     : NULL;
	char *colon = line ? strchr(line, ':') : NULL;

	if (colon) {
		*strchrnul(colon, '\n') = '\0';
		set_text(meta, FEATURE_CPU_DESCRIPTION, g_strstrip(colon + 1));
	}
}

static void describe_command(struct perf_meta *meta, char *const *argv)
{
	GByteArray *body = g_byte_array_new();

	pack_u32(body, g_strv_length((char **)argv));
	for (; *argv; argv++)
		feature_pack_string(body, *argv);
	perf_meta_take_feature(meta, FEATURE_COMMAND_LINE, body);
}

static void describe_clock(struct perf_meta *meta, clockid_t clock)
{
	enum {
		LAYOUT_VERSION = 1
	};
	GByteArray *body = g_byte_array_new();
	struct timespec step = { 0 };

	clock_getres(clock, &step);

	uint64_t resolution = time_of_timespec(step);

	perf_meta_set_feature(meta, FEATURE_CLOCK_RESOLUTION, &resolution, sizeof(resolution));
	pack_u32(body, LAYOUT_VERSION);
	pack_u32(body, (uint32_t)clock);
	pack_u64(body, clock_read(CLOCK_REALTIME));
	pack_u64(body, clock_read(clock));
	perf_meta_take_feature(meta, FEATURE_CLOCK_DATA, body);
}

void host_pack_kernel_build_id(GByteArray *to)
{
	struct build_id id;

	if (build_id_of_kernel(&id))
		build_id_entry_pack(
			to, &(struct build_id_entry){ KERNEL_DSO_PATH, id.bytes, id.size, true });
}

void host_describe(struct perf_meta *meta, char *const *argv, clockid_t clock)
{
	const uint32_t cpus[] = { (uint32_t)get_nprocs_conf(), (uint32_t)get_nprocs() };
	uint64_t kilobytes = (uint64_t)get_phys_pages() * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
	GByteArray *build_ids = g_byte_array_new();
	struct utsname system;

	if (uname(&system) == 0) {
		set_text(meta, FEATURE_HOSTNAME, system.nodename);
		set_text(meta, FEATURE_OS_RELEASE, system.release);
		set_text(meta, FEATURE_ARCH, system.machine);
	}
	set_text(meta, FEATURE_VERSION, "jitlens " JITLENS_VERSION);
	perf_meta_set_feature(meta, FEATURE_CPU_COUNT, cpus, sizeof(cpus));
	perf_meta_set_feature(meta, FEATURE_TOTAL_MEMORY, &kilobytes, sizeof(kilobytes));
	describe_processor(meta);
	describe_command(meta, argv);
	describe_clock(meta, clock);
	host_pack_kernel_build_id(build_ids);
	perf_meta_take_feature(meta, FEATURE_BUILD_ID, build_ids);
}
