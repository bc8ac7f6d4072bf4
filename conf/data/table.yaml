# A table. Whatever is null is worked out from the file: see docs/files.md.
path: null
separator: null
decimal: null
header: null
sheet: null
date_order: null
encoding: null
