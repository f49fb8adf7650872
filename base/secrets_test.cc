#include "base/secrets.h"

#include <random>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Strings = std::vector<std::string>;

constexpr char kToken[] = "madeup-4711-Zq8xW2pLk9";

Secrets TokenSecrets() { return Secrets(Strings{std::string("API_TOKEN=") + kToken}); }

bool IsMasked(const std::string& variable) {
  const std::string text = "a " + variable.substr(variable.find('=') + 1) + " b";
  return Secrets(Strings{variable}).MaskProse(text) != text;
}

TEST(SecretsTest, MasksWhatIsNamedLikeASecret) {
  for (const char* variable :
       {"GITHUB_TOKEN=ghp_madeup", "PGPASSWORD=hunter2", "npm_config__authToken=madeupvalue",
        "AWS_SECRET_ACCESS_KEY=/madeup/K7MDENG+bPxRfi", "OPENAI_API_KEY=madeupvalue",
        "DEPLOY_KEY=madeup-4711", "DB_PASS=s3cr3t!x", "MYSQL_PWD=madeup4711",
        "AUTHORIZATION=Bearer x1y2z3", "SSH_PASSPHRASE=correct horse", "KEYPASS=madeup4711"})
    EXPECT_TRUE(IsMasked(variable)) << variable;
}

TEST(SecretsTest, LeavesHarmlessValuesAlone) {
  for (const char* variable :
       {"AUTH=1", "AUTH=kerberos", "GIT_AUTHOR_NAME=Ada Lovelace", "GIT_AUTHOR_EMAIL=ada@a.org",
        "SSH_AUTH_SOCK=/tmp/ssh-a/agent", "TOKENIZERS_PARALLELISM=false", "USE_TOKEN=disabled",
        "MAX_TOKENS=100000", "TOKEN=", "GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json",
        "SECRETS=/proc/self", "XAUTHORITY=/run/user/1/x", "PWD=/src/project1", "OLDPWD=/src/a1",
        "LLVM_PASS=mem2reg", "SORT_KEY=file-name", "KEYBOARD=layout-1"})
    EXPECT_FALSE(IsMasked(variable)) << variable;
  EXPECT_EQ(Secrets(Strings{"PASSWORD=postgres"}).Mask("postgresql postgres"),
            "postgresql [secret:PASSWORD]");
}

TEST(SecretsTest, AMaskedCommandCanBeRestoredOnlyWithItsVariable) {
  const std::string command = std::string("curl -t") + kToken + " ${API_TOKEN}";
  const std::string masked = TokenSecrets().Mask(command);
  EXPECT_EQ(masked, "curl -t[secret:API_TOKEN] ${API_TOKEN}");
  EXPECT_EQ(TokenSecrets().MaskProse(masked), masked);
  EXPECT_EQ(TokenSecrets().Restore(masked).value(), command);
  EXPECT_THAT(Secrets({}).Restore(masked).status().message(), HasSubstr("--send-env API_TOKEN"));
  EXPECT_THAT(TokenSecrets().VariablesIn(command), ElementsAre(HasSubstr(kToken)));
  EXPECT_THAT(TokenSecrets().VariablesIn(masked), ElementsAre());
}

std::string MaskedCommand(const Strings& command) {
  return Secrets({}, command).Mask(command.back());
}

TEST(SecretsTest, MasksWhatACommandAssigns) {
  EXPECT_EQ(MaskedCommand({"make", "DB_PASSWORD=Xy(9; kQ2v"}), "DB_PASSWORD=[secret:DB_PASSWORD]");
  EXPECT_EQ(MaskedCommand({"make", "api_token=madeup1"}), "api_token=[secret:api_token]");
  EXPECT_EQ(MaskedCommand({"make", "CFLAGS=-DA_TOKEN=madeup1 -O2"}),
            "CFLAGS=-DA_TOKEN=[secret:A_TOKEN] -O2");
  EXPECT_EQ(MaskedCommand({"cmake", "-DA_TOKEN:STRING=madeup1"}),
            "-DA_TOKEN:STRING=[secret:A_TOKEN]");
  EXPECT_EQ(MaskedCommand({"sh", "-ec", "A_TOKEN=madeup1 B_TOKEN='made up;2' make"}),
            "A_TOKEN=[secret:A_TOKEN] B_TOKEN='[secret:B_TOKEN]' make");
}

TEST(SecretsTest, LeavesCodeInACommandAlone) {
  for (const std::string word :
       {"-DSORT_KEY=uint32_t", "-DCACHE_KEY=linux-x64", "f(token=lexer_2)", "A_TOKEN=$OTHER_ONE",
        "A_TOKEN='[secret:A_TOKEN]'", "BYPASS=x86_64"})
    EXPECT_EQ(MaskedCommand({word}), word);
}

TEST(SecretsTest, MasksThePasswordsOfUrls) {
  const Secrets secrets(Strings{"INDEX=https://ci:madeup4711@a.org/"}, Strings{"ftp://u:pw@b.org"});
  EXPECT_EQ(secrets.Mask("madeup4711 ftp://u:pw@b.org pw http://x:other@c.org http://x:$P@c.org"),
            "[secret:INDEX] ftp://u:[secret:URL_PASSWORD]@b.org pw http://x:[secret]@c.org "
            "http://x:$P@c.org");
  EXPECT_EQ(secrets.Mask("ssh://git@a.org:22/a@b"), "ssh://git@a.org:22/a@b");
  EXPECT_EQ(Secrets(Strings{"URL_PASSWORD=pw"}).Restore("u:[secret:URL_PASSWORD]@").value(),
            "u:pw@");
}

TEST(SecretsTest, ACutAnywhereLeavesAtMostThreeBytesOnEachSide) {
  const std::string token = kToken;
  for (size_t cut = 4; cut + 4 <= token.size(); ++cut) {
    for (const std::string mark : {"...", "\n[...]\n"}) {
      EXPECT_EQ(
          TokenSecrets().MaskProse("a " + token.substr(0, cut) + mark + token.substr(cut) + " b"),
          "a [secret]" + mark + "[secret] b");
    }
  }
  EXPECT_EQ(TokenSecrets().MaskProse("a madeup word"), "a madeup word");
  EXPECT_EQ(TokenSecrets().MaskProse("Basic bWFkZXVwLTQ3MTEtWnE4eFcycExrOQ=="), "Basic [secret]");
}

TEST(SecretsTest, AFileKeepsItsLengthAndCanBeRestored) {
  const Strings values = {kToken, "madeup-4711", "hunter2", "hunter3"};
  const Secrets secrets(Strings{"A_TOKEN=" + values[0], "B_TOKEN=" + values[1],
                                "C_TOKEN=" + values[2], "D_TOKEN=" + values[3]});
  EXPECT_EQ(secrets.MaskFile("nothing"), std::nullopt);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string content = values[0];
    for (int piece = 0; piece < 20; ++piece)
      content += random() % 2 == 0 ? values[random() % 4] : std::string(1, "*\0a\n"[random() % 4]);
    const std::string masked = secrets.MaskFile(content).value_or(content);
    EXPECT_EQ(masked.size(), content.size());
    for (const std::string& value : values) EXPECT_THAT(masked, Not(HasSubstr(value)));
    EXPECT_EQ(secrets.RestoreFile(masked), content);
  }
}

}  // namespace
}  // namespace lockstep
