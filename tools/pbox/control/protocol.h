/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The control socket: a stream in the session's folder, with a JSON object on
 * each line and one request on each connection.
 *
 *	client:		{"version":1,"request":NAME,...}, with its descriptors
 *	either side:	{"message":{...}}, any number of times
 *	Supervisor:	{"reply":{...}} or {"error":TEXT,"errno":N,"usage":BOOL}
 *
 * A string that may not be UTF-8 travels as stored_string() writes it.
 */
#ifndef PBOX_CONTROL_PROTOCOL_H
#define PBOX_CONTROL_PROTOCOL_H

#define CONTROL_VERSION		1
#define CONTROL_SOCKET		"control"
#define CONTROL_LINE_MAX	(4 << 20)
#define CONTROL_FDS_MAX		4
/* Further clients wait until one has gone. */
#define CONTROL_CALLS_MAX	512

#endif /* PBOX_CONTROL_PROTOCOL_H */
