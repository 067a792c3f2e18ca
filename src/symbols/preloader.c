#include "symbols/preloader.h"

#include "base/files.h"

struct preloader {
	GPtrArray *paths;
	GThread *thread;
	GMutex lock;
	GCond loaded;
	GHashTable *images; /* by path; NULL for one that is not, or no longer, to be loaded */
	const char *loading;
	bool stopping;
};

static struct elf_image *load(const char *path)
{
	int fd = open_regular(path, NULL);
	struct elf_image *image = fd < 0 ? NULL : elf_image_open(fd, path, NULL);

	if (image)
		elf_image_symbols(image);
	return image;
}

static void *work(void *context)
{
	struct preloader *preloader = context;

	g_mutex_lock(&preloader->lock);
	for (guint i = 0; i < preloader->paths->len && !preloader->stopping; i++) {
		const char *path = preloader->paths->pdata[i];

		if (g_hash_table_contains(preloader->images, path))
			continue;
		preloader->loading = path;
		g_mutex_unlock(&preloader->lock);

		struct elf_image *image = load(path);

		g_mutex_lock(&preloader->lock);
		g_hash_table_insert(preloader->images, g_strdup(path), image);
		preloader->loading = NULL;
		g_cond_signal(&preloader->loaded);
	}
	g_mutex_unlock(&preloader->lock);
	return NULL;
}

struct preloader *preloader_create(GPtrArray *paths)
{
	struct preloader *preloader = g_new0(struct preloader, 1);

	preloader->paths = paths;
	preloader->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						  (GDestroyNotify)elf_image_destroy);
	g_mutex_init(&preloader->lock);
	g_cond_init(&preloader->loaded);
	preloader->thread = g_thread_try_new("symbols", work, preloader, NULL);
	return preloader;
}

void preloader_destroy(struct preloader *preloader)
{
	g_mutex_lock(&preloader->lock);
	preloader->stopping = true;
	g_mutex_unlock(&preloader->lock);
	if (preloader->thread)
		g_thread_join(preloader->thread);
	g_cond_clear(&preloader->loaded);
	g_mutex_clear(&preloader->lock);
	g_hash_table_destroy(preloader->images);
	g_ptr_array_unref(preloader->paths);
	g_free(preloader);
}

struct elf_image *preloader_take(struct preloader *preloader, const char *path)
{
	void *key = NULL, *image = NULL;

	g_mutex_lock(&preloader->lock);
	while (g_strcmp0(preloader->loading, path) == 0)
		g_cond_wait(&preloader->loaded, &preloader->lock);
	g_hash_table_steal_extended(preloader->images, path, &key, &image);
	g_hash_table_insert(preloader->images, key ?: g_strdup(path), NULL);
	g_mutex_unlock(&preloader->lock);
	return image;
}
