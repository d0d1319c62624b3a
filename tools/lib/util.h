/* SPDX-License-Identifier: GPL-2.0 */
/* Attributes, and cleanups that free what a function owns. */
#ifndef PB_UTIL_H
#define PB_UTIL_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#endif
#ifndef __printf
#define __printf(a, b)	__attribute__((__format__(printf, a, b)))
#endif
#define __cleanup(fn)	__attribute__((__cleanup__(fn)))

#define NSEC_PER_SEC	1000000000ULL

static inline void pb_free_p(void *p)
{
	free(*(void **)p);
}

static inline void pb_close_p(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

static inline void pb_fclose_p(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define __autofree	__cleanup(pb_free_p)
#define __autoclose	__cleanup(pb_close_p)
#define __autofclose	__cleanup(pb_fclose_p)

#endif /* PB_UTIL_H */
