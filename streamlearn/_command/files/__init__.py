"""From a file as someone saved it to rows of numbers, dates and text.

`formats` loads any file as a `Table` of text, `kinds` finds what each column holds, `styles` how it
is written, and `readings` has the SQL that converts it. All formats take this one path, so that one
table gives one result however it was saved.
"""
