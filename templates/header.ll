; {{ origin }} (kernelsmith {{ version }}, generator {{ generator }})
; RUN: {% if has_opt %}opt -passes='default<O2>' %s | llc -O2{% else %}llc -{{ level }} %s{% endif %} {{ flags | join(sep=" ") }} -o /dev/null
{% for launch in launches %}; LAUNCH: {{ launch }}
{% endfor -%}
