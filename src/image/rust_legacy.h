/* Rust's legacy mangling. libiberty gives up on it at the first character that is not ASCII. */
#pragma once

/* A new string, without the hash; or NULL unless the symbol is of that kind. */
char *rust_legacy_name(const char *symbol);
