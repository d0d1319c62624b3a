/* SPDX-License-Identifier: GPL-2.0 */
/* Undoing a Content-Encoding, a little at a time, since a small body may decode to any size. */
#ifndef PBOX_PROXY_DECODER_H
#define PBOX_PROXY_DECODER_H

#include <event2/buffer.h>
#include <stdbool.h>

struct decoder;

/* NULL unless @coding is gzip or deflate. */
struct decoder *decoder_new(const char *coding);
void decoder_free(struct decoder *decoder);
/* Takes from @input.  Returns how much it wrote; 0 if it needs more; or -1. */
ssize_t decoder_read(struct decoder *decoder, struct evbuffer *input, void *data, size_t room);
/* Whether the input may end here. */
bool decoder_whole(const struct decoder *decoder);

#endif /* PBOX_PROXY_DECODER_H */
