/* SPDX-License-Identifier: GPL-2.0 */
/* What is used of p11-kit.  The includer defines FUNCTION(member, symbol). */
FUNCTION(message, p11_kit_message);
FUNCTION(strerror, p11_kit_strerror);
FUNCTION(modules_load, p11_kit_modules_load);
FUNCTION(module_load, p11_kit_module_load);
FUNCTION(module_initialize, p11_kit_module_initialize);
FUNCTION(module_finalize, p11_kit_module_finalize);
FUNCTION(module_get_name, p11_kit_module_get_name);
FUNCTION(module_get_flags, p11_kit_module_get_flags);
FUNCTION(uri_new, p11_kit_uri_new);
FUNCTION(uri_parse, p11_kit_uri_parse);
FUNCTION(uri_message, p11_kit_uri_message);
FUNCTION(uri_any_unrecognized, p11_kit_uri_any_unrecognized);
FUNCTION(uri_get_attribute, p11_kit_uri_get_attribute);
FUNCTION(uri_get_module_name, p11_kit_uri_get_module_name);
FUNCTION(uri_get_module_path, p11_kit_uri_get_module_path);
FUNCTION(uri_get_slot_id, p11_kit_uri_get_slot_id);
FUNCTION(uri_match_module_info, p11_kit_uri_match_module_info);
FUNCTION(uri_match_slot_info, p11_kit_uri_match_slot_info);
FUNCTION(uri_match_token_info, p11_kit_uri_match_token_info);
#undef FUNCTION
