// Gives g++ a few seconds of ordinary work.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>

std::string summarize(const std::string &text)
{
	const std::regex word("[a-z]+");
	std::map<std::string, int> counts;
	std::ostringstream summary;

	std::for_each(std::sregex_iterator(text.begin(), text.end(), word), std::sregex_iterator(),
		      [&](const std::smatch &match) { counts[match.str()]++; });
	for (const auto &[name, count] : counts)
		summary << name << ' ' << count << '\n';
	return summary.str();
}
