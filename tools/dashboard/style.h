#ifndef DORMOUSE_TOOLS_DASHBOARD_STYLE_H_
#define DORMOUSE_TOOLS_DASHBOARD_STYLE_H_

namespace dormouse::dashboard {

inline constexpr const char* kStyleSheet = R"(
:root {
  color-scheme: light dark;
  --page: #f4f5f8; --card: #fff; --line: #e2e5ec; --ink: #1c2230; --soft: #636c80;
  --blue: #3558d4; --bar: #6483ea; --green: #14794a; --amber: #96590a; --late: #eda43b;
  --red: #c02f3c;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151c; --card: #1b202b; --line: #2c3342; --ink: #e4e8f1; --soft: #98a1b5;
    --blue: #8fa8ff; --green: #5bd19a; --amber: #f0b458; --red: #ff8791;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; }
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
code, .id { font-family: ui-monospace, monospace; font-size: 12.5px; }

header, main { padding: 14px max(20px, 50% - 620px); }
header { display: flex; flex-wrap: wrap; gap: 6px 14px; align-items: center; background: #1c2230; color: #fff; }
header { --blue: #a9bcff; --green: #5bd19a; --red: #ff8791; --soft: #aab2c5; }
.brand { color: #f3c27c; font-size: 18px; font-weight: 700; }
h1 { margin: 0; font-size: 16px; font-weight: 400; overflow-wrap: anywhere; }
.moment { margin-left: auto; color: var(--soft); }
main, .cards, .tiles, [role=search] { display: grid; gap: 14px; }
main { grid-template-columns: minmax(0, 1fr); padding-top: 18px; }
.cards, [role=search] { grid-template-columns: repeat(auto-fit, minmax(min(100%, 520px), 1fr)); }

form { display: flex; gap: 8px; }
input, select, button {
  min-width: 0; padding: 8px 12px; border: 1px solid var(--line); border-radius: 7px;
  background: var(--card); color: inherit; font: inherit;
}
input { flex: 1; }
button { flex: none; padding-inline: 18px; border: 0; background: #3558d4; color: #fff; cursor: pointer; }

section, .tiles div { padding: 14px 18px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
section { overflow-x: auto; }
h2 { margin: 0 0 8px; font-size: 15px; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); margin: 0; }
dt, .hint { color: var(--soft); font-size: 12.5px; }
dd { margin: 0; font-size: 23px; font-weight: 600; }
.hint { margin: 8px 0 0; }

table { width: 100%; border-collapse: collapse; font-size: 13px; }
th, td { padding: 7px 6px; text-align: left; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; }
th:last-child, td:last-child { padding-right: 0; }
th { color: var(--soft); font-size: 10.5px; font-weight: 600; letter-spacing: .03em; text-transform: uppercase; }
th.unit { font-weight: 400; text-transform: none; }
tr + tr { border-top: 1px solid var(--line); }
.n { text-align: right; font-variant-numeric: tabular-nums; }
.text { min-width: 7em; white-space: normal; overflow-wrap: anywhere; }
#record th { padding-top: 10px; vertical-align: top; }

.badge, .alert { background: color-mix(in srgb, currentColor 13%, transparent); }
.badge { padding: 2px 9px; border-radius: 99px; font-size: 11.5px; white-space: nowrap; }
.alert { margin: 0; padding: 12px 18px; border-radius: 10px; overflow-wrap: anywhere; }
.idle { color: var(--blue); }
.good, .executing { color: var(--green); }
.warn, .canceled { color: var(--amber); }
.bad, .faulted { color: var(--red); }
.plain, .closed, .none { color: var(--soft); }
.none { opacity: .5; }

svg { display: block; }
svg text { fill: var(--soft); font-size: 10.5px; text-anchor: middle; }
svg .value { fill: var(--ink); }
.axis { stroke: var(--line); }
.bar { fill: var(--bar); }
.late { fill: var(--late); }
)";

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_STYLE_H_
