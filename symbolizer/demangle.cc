#include "symbolizer/demangle.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>

namespace tfmemtrace {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kLongestArguments = 48;  // Eigen's run to thousands of characters.
constexpr std::string_view kAnonymous = "(anonymous namespace)";
constexpr std::string_view kOperator = "operator";

// Longest first.
constexpr auto kOperatorSigns = std::to_array<std::string_view>(
    {" delete[]", " co_await", " delete", " new[]", " new", "\"\" ", "->*", "<=>", "<<=",
     ">>=",       "()",        "[]",      "->",     "<<",   ">>",    "<=",  ">=",  "==",
     "!=",        "&&",        "||",      "++",     "--",   "+=",    "-=",  "*=",  "/=",
     "%=",        "&=",        "|=",      "^=",     "<",    ">",     "+",   "-",   "*",
     "/",         "%",         "&",       "|",      "^",    "~",     "!",   "=",   ","});

bool IsWordCharacter(char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_'; }

bool Consume(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

// The length of the operator's name at `at`, whose signs are not brackets, or 0 if there is none.
size_t OperatorLength(std::string_view text, size_t at) {
  std::string_view rest = text.substr(at);
  if (!Consume(rest, kOperator) || (at > 0 && IsWordCharacter(text[at - 1]))) return 0;
  for (const std::string_view sign : kOperatorSigns) {
    if (rest.starts_with(sign)) return kOperator.size() + sign.size();
  }
  return 0;
}

// Just past the partner of the round, square or curly bracket at `open`, or kNone.
size_t SkipBrackets(std::string_view text, size_t open) {
  int depth = 0;
  for (size_t at = open; (at = text.find_first_of("([{}])", at)) != kNone; ++at) {
    depth += text[at] == '(' || text[at] == '[' || text[at] == '{' ? 1 : -1;
    if (depth == 0) return at + 1;
  }
  return kNone;
}

// Just past the template arguments that start at `open`, or kNone. The demangler wraps a
// greater-than in brackets, but prints a less-than as (a)<(b), and a shift as (a)<<(b).
size_t SkipArguments(std::string_view text, size_t open) {
  int depth = 1;
  for (size_t at = open + 1; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (const size_t length = OperatorLength(text, at)) {
      at += length;
    } else if (rest[0] == '(' || rest[0] == '[' || rest[0] == '{') {
      at = SkipBrackets(text, at);
    } else if (rest.starts_with("<<") || rest.starts_with("<=") || rest.starts_with(">=") ||
               rest.starts_with("->") || (rest.starts_with(">>(") && text[at - 1] == ')')) {
      at += 2;
    } else {
      const bool after_operand = text[at - 1] == ')' && !text.substr(0, at).ends_with("operator()");
      depth += rest[0] == '<' && !after_operand ? 1 : 0;
      depth -= rest[0] == '>' ? 1 : 0;
      ++at;
      if (depth == 0) return at;
    }
  }
  return kNone;
}

// Copies a declaration's name, piece by piece. A space ends a return type, and starts it afresh.
class Shortener {
 public:
  explicit Shortener(std::string_view text) : text_(text) {}

  std::string Run() {
    while (at_ < text_.size() && text_[at_] != ')') {  // Ends `void (*Name<T>(int))(char)`.
      Step();
    }
    return at_ == kNone || name_.empty() ? std::string(text_) : name_;
  }

 private:
  void Step() {
    const std::string_view rest = text_.substr(at_);
    if (const size_t length = OperatorLength(text_, at_)) {
      Copy(length);
      at_ += rest.substr(length).starts_with(" <") ? 1 : 0;
    } else if (rest.starts_with("operator ") && (name_.empty() || name_.back() == ':')) {
      Copy(kOperator.size() + 1);
      in_conversion_ = true;
    } else if (rest.starts_with(kAnonymous)) {
      Copy(kAnonymous.size());
    } else if (rest.starts_with("{lambda(")) {
      Copy(rest.find('('));
      at_ = SkipBrackets(text_, at_);
    } else if (rest[0] == '{') {
      CopyUpTo(SkipBrackets(text_, at_));
    } else if (rest[0] == '<') {
      CopyArguments();
    } else if (name_.empty() && (rest.starts_with("(*") || rest.starts_with("(&"))) {
      at_ += 2;
    } else if (rest[0] == '(' || rest[0] == '[') {
      DropBrackets();
    } else if (rest[0] == ' ' && !in_conversion_) {
      name_.clear();
      ++at_;
    } else {
      Copy(1);
    }
  }

  void Copy(size_t length) { CopyUpTo(at_ + length); }

  void CopyUpTo(size_t end) {
    name_ += text_.substr(at_, end - at_);
    at_ = end;
  }

  void CopyArguments() {
    const size_t end = SkipArguments(text_, at_);
    if (name_.ends_with('<')) name_ += ' ';
    if (end - at_ <= kLongestArguments) {
      CopyUpTo(end);
    } else {
      name_ += "<...>";
      at_ = end;
    }
  }

  // Parameters, with the qualifiers after them, or an ABI tag.
  void DropBrackets() {
    const bool parameters = text_[at_] == '(' && !name_.empty();
    in_conversion_ = in_conversion_ && !parameters;
    at_ = SkipBrackets(text_, at_);
    if (parameters && at_ != kNone) {
      std::string_view rest = text_.substr(at_);
      for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
        Consume(rest, qualifier);
      }
      at_ = text_.size() - rest.size();
    }
  }

  std::string_view text_;
  size_t at_ = 0;  // kNone if brackets do not match.
  std::string name_;
  bool in_conversion_ = false;  // As in `operator unsigned long`.
};

// Compilers name the parts and copies of a function f.cold, f.isra.0 and so on.
std::string_view WithoutSuffixes(std::string_view symbol) {
  size_t end = symbol.find(symbol.starts_with("_Z") ? '.' : '@');
  for (const std::string_view suffix : {"@", ".cold", ".isra.", ".part.", ".constprop.",
                                        ".lto_priv.", ".llvm.", ".localalias", ".__uniq."}) {
    end = std::min(end, symbol.find(suffix));
  }
  return symbol.substr(0, end);
}

// The demangler refuses a symbol of over 1024 characters. Its outer scopes still say a lot.
std::string OuterScopes(std::string_view symbol) {
  std::string_view rest =
      symbol.substr(std::min(symbol.find_first_not_of("_ZNKLRO"), symbol.size()));
  std::string scopes = Consume(rest, "St") ? "std::" : "";
  for (size_t length = 0;;) {
    const auto [digits_end, error] = std::from_chars(rest.begin(), rest.end(), length);
    rest = {digits_end, rest.end()};
    if (error != std::errc() || length > rest.size()) break;
    scopes += rest.starts_with("_GLOBAL__N") ? kAnonymous : rest.substr(0, length);
    scopes += "::";
    rest.remove_prefix(length);
  }
  if (scopes.empty()) return std::string(symbol);
  return rest.starts_with('I') ? scopes.substr(0, scopes.size() - 2) + "<...>" : scopes + "...";
}

}  // namespace

std::string ShortName(std::string_view demangled) { return Shortener(demangled).Run(); }

std::string ReadableName(std::string_view symbol) {
  std::string name(WithoutSuffixes(symbol));
  if (!name.starts_with("_Z")) {  // Or a C function named f would be taken for the type float.
    return name;
  }
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return demangled ? ShortName(demangled.get()) : OuterScopes(name);
}

}  // namespace tfmemtrace
