#include "record/native_jobs.h"

struct native_file *native_file_create(const struct dso *dso, struct elf_image *image,
				       struct process_handle *handle)
{
	struct native_file *file = g_new(struct native_file, 1);

	*file = (struct native_file){ dso->id, g_strdup(dso->path), .image = image,
				      .handle = handle };
	memcpy(file->identity, dso->identity, FILE_IDENTITY_SIZE);
	return file;
}

void native_file_destroy(struct native_file *file)
{
	g_clear_pointer(&file->handle, process_handle_destroy);
	elf_image_destroy(file->image);
	g_free(file->path);
	g_free(file);
}

struct native_job *native_job_create(uint32_t id, size_t request_size)
{
	struct native_job job = { id, NULL, g_array_new(FALSE, FALSE, (guint)request_size) };

	return g_memdup2(&job, sizeof(job));
}

void native_job_destroy(void *item)
{
	struct native_job *job = item;

	g_clear_pointer(&job->file, native_file_destroy);
	g_array_unref(job->requests);
	g_free(job);
}

void native_result_add(struct worker *worker, struct native_result result)
{
	worker_add_result(worker, g_memdup2(&result, sizeof(result)));
}

void native_result_destroy(void *item)
{
	struct native_result *result = item;

	g_clear_pointer(&result->payload, g_byte_array_unref);
	g_clear_pointer(&result->lines_job, native_job_destroy);
	g_free(result->warning);
	g_free(result);
}
