/* SPDX-License-Identifier: GPL-2.0 */
/* The words for the ABI's numbers, as JSON has them.  An unknown number is "unknown". */
#ifndef PB_NAMES_H
#define PB_NAMES_H

#include "../../uapi/pbox.h"
#include "error.h"

/* Each is its enumerator's last words in lower case: "rename_from", "holds_waiting". */
const char *pb_counter_name(unsigned int counter);
const char *pb_file_class_name(unsigned int file_class);
const char *pb_file_op_name(unsigned int op);
const char *pb_net_mode_name(unsigned int mode);
const char *pb_hold_kind_name(unsigned int kind);
const char *pb_action_name(unsigned int action);
const char *pb_scope_name(unsigned int scope);
const char *pb_outcome_name(unsigned int outcome);
const char *pb_guard_kind_name(unsigned int kind);
const char *pb_role_name(unsigned int role);
/* "tcp", "udp" or, for 0, "any". */
const char *pb_proto_name(unsigned int proto);

/* A usage error unless @name is that of a role that is built. */
int pb_parse_role(const char *name, enum pbox_role_id *role, struct pb_error *err);
/* A usage error unless the module would take @name for a sandbox. */
int pb_check_name(const char *name, struct pb_error *err);

#endif /* PB_NAMES_H */
