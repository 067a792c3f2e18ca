/* The colour of each kind of code. Generated code goes from red to green as it is optimised. */
#pragma once

struct kind_colour {
	const char *css;     /* light enough for black text */
	const char *firefox; /* the nearest of the few that the Firefox Profiler has */
};

struct kind_colour kind_colour(unsigned kind);
