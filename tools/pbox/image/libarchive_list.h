/* SPDX-License-Identifier: GPL-2.0 */
/* The members of struct libarchive.  Whoever includes this defines FUNCTION(member, symbol). */

#define ARCHIVE(name)	FUNCTION(name, archive_##name)

ARCHIVE(entry_atime);
ARCHIVE(entry_atime_is_set);
ARCHIVE(entry_atime_nsec);
ARCHIVE(entry_clear);
ARCHIVE(entry_copy_hardlink);
ARCHIVE(entry_copy_pathname);
ARCHIVE(entry_copy_stat);
ARCHIVE(entry_copy_symlink);
ARCHIVE(entry_filetype);
ARCHIVE(entry_free);
ARCHIVE(entry_gid);
ARCHIVE(entry_hardlink);
ARCHIVE(entry_mtime);
ARCHIVE(entry_mtime_nsec);
ARCHIVE(entry_new);
ARCHIVE(entry_pathname);
ARCHIVE(entry_perm);
ARCHIVE(entry_set_filetype);
ARCHIVE(entry_set_gid);
ARCHIVE(entry_set_mtime);
ARCHIVE(entry_set_perm);
ARCHIVE(entry_set_rdev);
ARCHIVE(entry_set_size);
ARCHIVE(entry_set_uid);
ARCHIVE(entry_size);
ARCHIVE(entry_sparse_add_entry);
ARCHIVE(entry_sparse_count);
ARCHIVE(entry_symlink);
ARCHIVE(entry_uid);
ARCHIVE(entry_xattr_add_entry);
ARCHIVE(entry_xattr_next);
ARCHIVE(entry_xattr_reset);
ARCHIVE(error_string);
ARCHIVE(filter_bytes);
ARCHIVE(filter_code);
ARCHIVE(read_data);
ARCHIVE(read_data_block);
ARCHIVE(read_free);
ARCHIVE(read_header_position);
ARCHIVE(read_new);
ARCHIVE(read_next_header);
ARCHIVE(read_open2);
ARCHIVE(read_open_fd);
ARCHIVE(read_support_filter_by_code);
ARCHIVE(read_support_format_empty);
ARCHIVE(read_support_format_raw);
ARCHIVE(read_support_format_tar);
ARCHIVE(set_error);
ARCHIVE(write_add_filter);
ARCHIVE(write_close);
ARCHIVE(write_data);
ARCHIVE(write_finish_entry);
ARCHIVE(write_free);
ARCHIVE(write_header);
ARCHIVE(write_new);
ARCHIVE(write_open);
ARCHIVE(write_open_fd);
ARCHIVE(write_set_bytes_in_last_block);
ARCHIVE(write_set_format_pax);
ARCHIVE(write_set_format_pax_restricted);
ARCHIVE(write_set_format_raw);
ARCHIVE(write_set_options);
FUNCTION(error_number, archive_errno);

/* zlib comes with it. */
FUNCTION(compress, compress);
FUNCTION(compressBound, compressBound);
FUNCTION(inflate, inflate);
FUNCTION(inflateEnd, inflateEnd);
FUNCTION(inflateInit2_, inflateInit2_);
FUNCTION(inflateReset, inflateReset);

#undef ARCHIVE
#undef FUNCTION
