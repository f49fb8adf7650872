// A large translation unit from little text: each use instantiates most of <regex>.
#include <regex>
#include <string>

bool Matches(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(pattern));
}

std::wstring Replaced(const std::wstring& text, const std::wstring& pattern) {
  return std::regex_replace(text, std::wregex(pattern), L"$1");
}
