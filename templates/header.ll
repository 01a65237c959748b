; {{ origin }} (kernelsmith {{ version }}, generator {{ generator }})
; RUN: {% if header.level == "O2" %}opt -passes='default<O2>' %s | llc -O2{% else %}llc -O0 %s{% endif %} {{ header.flags | join(sep=" ") }} -o /dev/null
{% for launch in header.launches %}; LAUNCH: {{ launch }}
{% endfor -%}
