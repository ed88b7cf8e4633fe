#include "monitor/alert_format.h"

#include <gmock/gmock.h>

namespace tailrace::monitor {
namespace {

AlertFormat format_of(std::string_view url) {
  return usual_format(AlertUrl::parse(url).value());
}

TEST(AlertFormat, FollowsTheHostAndNothingElse) {
  EXPECT_EQ(format_of("https://hooks.slack.com/services/a"), AlertFormat::kSlack);
  EXPECT_EQ(format_of("https://OPEN.feishu.cn/open-apis/bot/v2/hook/a"), AlertFormat::kFeishu);
  EXPECT_EQ(format_of("https://oapi.dingtalk.com/robot/send?a=b"), AlertFormat::kDingtalk);
  EXPECT_EQ(format_of("https://qyapi.weixin.qq.com/cgi-bin/webhook/send"), AlertFormat::kWecom);
  EXPECT_EQ(format_of("https://hooks.slack.com.example/hooks.slack.com"), AlertFormat::kJson);
}

TEST(AlertFormat, KeepsNamesAsTextAndWithinTheLimit) {
  const Json alert = Json().set("text", "<!here> <at id>");
  EXPECT_THAT(render_alert(alert, AlertFormat::kSlack), testing::HasSubstr("&lt;!here&gt;"));
  EXPECT_THAT(render_alert(alert, AlertFormat::kFeishu), testing::HasSubstr("< at id>"));
  const std::string kept(2047, 'a');
  const std::string body = render_alert(Json().set("text", kept + "é"), AlertFormat::kWecom);
  EXPECT_EQ(Json::parse(body).value()["text"]["content"].string(), kept);
}

TEST(AlertFormat, TellsAnErrorInTheBodyFromASuccess) {
  const AlertUrl url = AlertUrl::parse("http://localhost/hook?key=long-token").value();
  for (const char* answer : {"", "ok", R"({"errcode":0})", R"({"code":200})", R"({"ok":true})",
                             R"({"code":1,"msg":"success"})"}) {
    EXPECT_TRUE(require_acceptance(answer, url)) << answer;
  }
  for (const char* answer : {R"({"errcode":-1})", R"({"code":9499})", R"({"ok":false})"}) {
    EXPECT_FALSE(require_acceptance(answer, url)) << answer;
  }
  EXPECT_THAT(require_acceptance(R"({"code":1,"msg":"no long-token"})", url).error().message,
              testing::Not(testing::HasSubstr("long-token")));
}

}  // namespace
}  // namespace tailrace::monitor
