/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The host's memory bandwidth, from Intel PCM's pcm-memory.  Two of those would share the
 * memory controllers' counters, and both read low.  So one session runs it and hands the
 * samples on, and when that session ends another takes over.
 */
#ifndef PBOX_TELEMETRY_CONDITIONS_PCM_H
#define PBOX_TELEMETRY_CONDITIONS_PCM_H

#include <jansson.h>

#include "session/loop.h"

struct pcm;

/* @root, below which sys/ is, and @shared are "" and SHARED_FOLDER outside tests. */
struct pcm *pcm_start(struct loop *loop, const char *root, const char *shared);
/* Whether pcm_poll() has anything left to do. */
bool pcm_active(const struct pcm *pcm);
/* Takes new samples, and starts the program if no session runs it.  At least once a minute. */
void pcm_poll(struct pcm *pcm);
/* Takes the last samples, and ends the program.  A second call does nothing. */
void pcm_stop(struct pcm *pcm);
json_t *pcm_describe(const struct pcm *pcm);
/* Takes NULL. */
void pcm_free(struct pcm *pcm);

#endif /* PBOX_TELEMETRY_CONDITIONS_PCM_H */
