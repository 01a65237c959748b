; {{ origin }} (kernelsmith {{ version }}, generator {{ generator }})
; RUN: {% if level == "O2" %}opt -passes='default<O2>' %s | llc -O2{% else %}llc -O0 %s{% endif %} {{ flags | join(sep=" ") }} -o /dev/null
{% for launch in launches %}; LAUNCH: {{ launch }}
{% endfor -%}
