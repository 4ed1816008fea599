"""The report's style sheet."""

CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2733; background: #fff;
       max-width: 780px; margin: 2.5em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.8em; line-height: 1.2; margin: 0 }
h2 { font-size: 1.2em; margin: 2em 0 .3em; padding-top: 1em; border-top: 1px solid #dde2e8 }
p { margin: .5em 0 }
section, figure { break-inside: avoid; margin: 0 }
.quiet, figcaption, .figures span { color: #566270; font-size: .9em }
.note { background: #fff5e0; border-left: 4px solid #c77700; padding: .4em .8em }
.figures { display: flex; flex-wrap: wrap; gap: .8em; margin: 1.2em 0 }
.figures div { flex: 1 1 10em; background: #f1f5fa; border-radius: 6px; padding: .7em 1em }
.figures b { display: block; font-size: 1.6em; line-height: 1.3 }
figcaption { display: flex; flex-wrap: wrap; margin: .8em 0 .2em }
figcaption em { flex: 1 0 auto; font-style: normal }
figcaption span::before { content: ""; display: inline-block; width: 1.6em;
                          margin: 0 .4em .25em 1.2em; border-top: 3px solid #1764c0 }
figcaption .reference::before { border-top: 2px dashed #7b8794 }
svg { overflow: visible; font-size: 12px; fill: #566270; text-anchor: middle }
figure > svg { width: calc(100% - 96px); margin-left: 60px }
.level { text-anchor: end }
polyline { fill: none; stroke-linejoin: round; vector-effect: non-scaling-stroke }
polyline.model { stroke: #1764c0; stroke-width: 2.5 }
polyline.reference { stroke: #7b8794; stroke-width: 1.8; stroke-dasharray: 6 4 }
.dot { fill: #1764c0 }
.grid { stroke: #e6eaef }
.tick { stroke: #7b8794 }
.mark { stroke: #c77700 }
.flag { fill: #c77700 }
.flagged { fill: #fff; font-weight: bold }
table { width: 100%; border-collapse: collapse; font-size: .9em; margin-top: .8em }
th { width: 32%; font-weight: normal; text-align: right; padding: .2em .8em .2em 0;
     vertical-align: top; color: #566270 }
td { padding: .2em 0 }
.bars td { white-space: nowrap }
.bars i { display: inline-block; height: 1em; margin-right: .5em; vertical-align: -.15em;
          background: #1764c0; print-color-adjust: exact }
li { margin: .3em 0 }
ol, ul { padding-left: 1.4em }
@media (max-width: 560px) { .spare { display: none } .bars th { width: 50% } }
"""
