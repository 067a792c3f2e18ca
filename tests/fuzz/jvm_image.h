/*
 * The pages of a real JVM that the HotSpot reader has read, as capture_jvm writes them for the
 * fuzzer: entries of a kind, an address, and more by kind.
 */
#pragma once

enum jvm_image_entry {
	IMAGE_EXPORT,	  /* its name */
	IMAGE_PAGE,	  /* its bytes */
	IMAGE_TABLE_READ, /* a u32 size: a read of the tables that describe the structures */
	IMAGE_HEAP_READ,  /* a u32 size: any later read */
	IMAGE_SAMPLED,
	IMAGE_THREAD, /* its id takes the place of the address */
};

enum {
	IMAGE_PAGE_SIZE = 4096
};
