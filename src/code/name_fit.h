/* How well a name that the user typed fits a function. A command takes those that fit best. */
#pragma once

enum name_fit {
	FIT_NONE,
	FIT_PART,  /* it is somewhere in the symbol or the function */
	FIT_WORD,  /* it is the function without its place or parameters: "hot" for "hot a.js:1" */
	FIT_EXACT, /* it is the symbol or the function */
};

enum name_fit name_fit(const char *name, const char *symbol, const char *function);
