// The manual page and the shells' completions, both made from the commands' own descriptions.

#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/command.h"
#include "client/options/check_options.h"
#include "client/version.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

std::vector<Command> PublicCommands() {
  std::vector<Command> commands = AllCommands();
  std::erase_if(commands, [](const Command& command) { return command.summary.empty(); });
  return commands;
}

std::string Roff(std::string_view text) {
  return "\\&" +
         absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
}

absl::StatusOr<int> Manual(const Arguments& /*arguments*/, const Context& context) {
  context.out << ".TH LOCKSTEP 1 \"\" \"lockstep " << client::kVersion << "\"" << R"(
.ad l
.SH NAME
lockstep \- find the compiler pass that gives different code for the same input
.SH SYNOPSIS
.B lockstep
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Lockstep reruns a compiler under controlled conditions, hashes what every pass gives,
and names the pass, the cause and the fix. An ID is a number from \fBlist\fR, or \fBlast\fR.
.SH COMMANDS
)";
  for (const Command& command : PublicCommands()) {
    context.out << ".SS " << Roff(absl::StrCat("lockstep ", command.name, " ", command.operand))
                << "\n"
                << Roff(command.summary) << ".\n";
    for (const Flag& flag : command.flags)
      context.out << ".TP\n\\fB" << Roff(absl::StrCat("--", flag.name)) << "\\fR "
                  << Roff(flag.placeholder) << "\n"
                  << Roff(flag.help) << "\n";
    context.out << ".PP\n.nf\n" << Roff(command.examples) << "\n.fi\n";
  }
  context.out << R"(.SH ENVIRONMENT
.TP
.BR LOCKSTEP_DB ", " LOCKSTEP_SERVER ", " LOCKSTEP_TOKEN
Where checks are kept, and the token for a server.
.TP
.BR NO_COLOR ", " PAGER
How reports are shown on a terminal.
.SH EXIT STATUS
0 deterministic, 1 runs or targets differ, 2 a failed compile or an error,
3 nothing or not everything compared.
)";
  return 0;
}

constexpr std::string_view kColors = "auto always never";
constexpr std::string_view kListSuites =
    R"sh(sed -n 's/^\[suite\.\([A-Za-z0-9_-]*\)\].*/\1/p' lockstep.toml 2>/dev/null)sh";

bool TakesId(const Command& command) {
  return command.operand.starts_with("ID") || command.operand.starts_with("[ID");
}

// Maps the words typed so far, such as "token" or "token create", to the words that may follow.
std::map<std::string, std::vector<std::string>> Choices() {
  std::map<std::string, std::vector<std::string>> choices;
  for (const Command& command : PublicCommands()) {
    const std::string name(command.name);
    const std::string first = name.substr(0, name.find(' '));
    if (choices[""].empty() || choices[""].back() != first) choices[""].push_back(first);
    if (name != first) choices[first].push_back(name.substr(first.size() + 1));
    for (const Flag& flag : command.flags) choices[name].push_back(absl::StrCat("--", flag.name));
    choices[name].emplace_back("--help");
    if (TakesId(command)) choices[name].emplace_back("last");
  }
  return choices;
}

std::string BashCompletion() {
  std::string cases;
  const auto choices = Choices();
  // The shell takes the first case that matches, so "ci parse" has to come before "ci".
  for (const auto& [command, words] : std::views::reverse(choices))
    absl::StrAppend(&cases, "    ", command.empty() ? "' '" : "'" + command + " '*", ") words='",
                    absl::StrJoin(words, " "), "' ;;\n");
  return absl::StrCat(R"sh(_lockstep() {
  local words= word=${COMP_WORDS[COMP_CWORD]} before="${COMP_WORDS[*]:1:$((COMP_CWORD - 1))} "
  case $before in
    *' -- '*) return ;;
    *' --color ') words=')sh",
                      kColors, R"sh(' ;;
    *' --vary ' | *' --leave ') words=')sh",
                      absl::StrJoin(engine::VaryWords(), " "), R"sh(' ;;
    *' --allow-gap ') words=')sh",
                      absl::StrJoin(client::GapNames(), " "), R"sh(' ;;
    'completion ') words='bash zsh fish' ;;
)sh",
                      cases, R"sh(  esac
  case $before in
    check\ * | history\ *) words="$words $()sh",
                      kListSuites, R"sh()" ;;
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _lockstep lockstep
)sh");
}

std::string FishCompletion() {
  std::string text;
  const auto quoted = [](std::string_view words) {
    return "'" + absl::StrReplaceAll(words, {{"\\", "\\\\"}, {"'", "\\'"}}) + "'";
  };
  for (const Command& command : PublicCommands()) {
    const size_t space = command.name.find(' ');
    const std::string_view first = command.name.substr(0, space);
    const std::string_view last = command.name.substr(space + 1);
    absl::StrAppend(&text, "complete -c lockstep -f -n __fish_use_subcommand -a ", first,
                    first == last ? " -d " + quoted(command.summary) : "", "\n");
    if (first != last)
      absl::StrAppend(&text, "complete -c lockstep -n '__fish_seen_subcommand_from ", first,
                      "' -a ", last, "\n");
    const std::string after =
        absl::StrCat("complete -c lockstep -n '__fish_seen_subcommand_from ", last, "'");
    if (TakesId(command)) absl::StrAppend(&text, after, " -a last\n");
    if (command.name == "check" || command.name == "history")
      absl::StrAppend(&text, after, " -a ", quoted(absl::StrCat("(", kListSuites, ")")), "\n");
    for (const Flag& flag : command.flags) {
      absl::StrAppend(&text, after, " -l ", flag.name, " -d ", quoted(flag.help));
      if (!flag.placeholder.empty()) text += " -r";
      if (flag.name == "color") absl::StrAppend(&text, " -f -a ", quoted(kColors));
      if (flag.name == "vary" || flag.name == "leave")
        absl::StrAppend(&text, " -f -a ", quoted(absl::StrJoin(engine::VaryWords(), " ")));
      if (flag.name == "allow-gap")
        absl::StrAppend(&text, " -f -a ", quoted(absl::StrJoin(client::GapNames(), " ")));
      text += "\n";
    }
  }
  return text;
}

absl::StatusOr<int> Completion(const Arguments& arguments, const Context& context) {
  const std::string shell = arguments.operand.value_or("");
  if (shell != "bash" && shell != "zsh" && shell != "fish")
    return absl::InvalidArgumentError("give bash, zsh or fish");
  if (shell == "zsh")
    context.out << "autoload -Uz compinit bashcompinit\n(( $+functions[compdef] )) || "
                   "compinit\nbashcompinit\n";
  context.out << (shell == "fish" ? FishCompletion() : BashCompletion());
  return 0;
}

}  // namespace

Command ManualCommand() {
  return {.name = "manual",
          .summary = "Print the manual page, for man",
          .examples = "  lockstep manual | man -l -\n",
          .run = Manual};
}

Command CompletionCommand() {
  return {
      .name = "completion",
      .summary = "Print the script that completes these commands in bash, zsh or fish",
      .operand = "SHELL",
      .examples = "  eval \"$(lockstep completion bash)\"\n  lockstep completion fish | source\n",
      .run = Completion};
}

}  // namespace lockstep::cli
