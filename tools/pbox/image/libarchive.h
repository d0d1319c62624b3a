/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libarchive, loaded on demand: it brings a dozen libraries with it, and a command that reads
 * no archive should not wait for them.  After libarchive_load(), archive_NAME() is la.NAME().
 */
#ifndef PBOX_IMAGE_LIBARCHIVE_H
#define PBOX_IMAGE_LIBARCHIVE_H

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "error.h"

#define LIBARCHIVE_FUNCTIONS(F)			\
	F(entry_atime)				\
	F(entry_atime_is_set)			\
	F(entry_atime_nsec)			\
	F(entry_clear)				\
	F(entry_copy_hardlink)			\
	F(entry_copy_pathname)			\
	F(entry_copy_stat)			\
	F(entry_copy_symlink)			\
	F(entry_filetype)			\
	F(entry_free)				\
	F(entry_gid)				\
	F(entry_hardlink)			\
	F(entry_mtime)				\
	F(entry_mtime_nsec)			\
	F(entry_new)				\
	F(entry_pathname)			\
	F(entry_perm)				\
	F(entry_set_filetype)			\
	F(entry_set_gid)			\
	F(entry_set_mtime)			\
	F(entry_set_perm)			\
	F(entry_set_rdev)			\
	F(entry_set_size)			\
	F(entry_set_uid)			\
	F(entry_size)				\
	F(entry_sparse_add_entry)		\
	F(entry_sparse_count)			\
	F(entry_symlink)			\
	F(entry_uid)				\
	F(entry_xattr_add_entry)		\
	F(entry_xattr_next)			\
	F(entry_xattr_reset)			\
	F(error_string)				\
	F(filter_bytes)				\
	F(filter_code)				\
	F(read_data)				\
	F(read_data_block)			\
	F(read_free)				\
	F(read_header_position)			\
	F(read_new)				\
	F(read_next_header)			\
	F(read_open2)				\
	F(read_open_fd)				\
	F(read_support_filter_by_code)		\
	F(read_support_format_empty)		\
	F(read_support_format_raw)		\
	F(read_support_format_tar)		\
	F(set_error)				\
	F(write_add_filter)			\
	F(write_close)				\
	F(write_data)				\
	F(write_finish_entry)			\
	F(write_free)				\
	F(write_header)				\
	F(write_new)				\
	F(write_open)				\
	F(write_open_fd)			\
	F(write_set_bytes_in_last_block)	\
	F(write_set_format_pax)			\
	F(write_set_format_pax_restricted)	\
	F(write_set_format_raw)			\
	F(write_set_options)

/* zlib comes with it.  These keep their own names. */
#define ZLIB_FUNCTIONS(F)	\
	F(compress)		\
	F(compressBound)	\
	F(inflate)		\
	F(inflateEnd)		\
	F(inflateInit2_)	\
	F(inflateReset)

#define LIBARCHIVE_MEMBER(name)	typeof(archive_##name) *(name);
#define ZLIB_MEMBER(name)	typeof(name) *(name);

struct libarchive {
	LIBARCHIVE_FUNCTIONS(LIBARCHIVE_MEMBER)
	ZLIB_FUNCTIONS(ZLIB_MEMBER)
	/* archive_errno(), whose short name is a macro. */
	int (*error_number)(struct archive *archive);
};

extern struct libarchive la;

/* It may be called again. */
int libarchive_load(struct pb_error *err);

#endif /* PBOX_IMAGE_LIBARCHIVE_H */
