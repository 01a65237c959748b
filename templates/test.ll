{% if passes %}{% set compile = "opt -passes='" ~ passes ~ "' %s | " ~ llc %}{% else %}{% set compile = llc ~ " %s" %}{% endif -%}
{% if needs_validator %}; REQUIRES: spirv-tools
{% endif %}; RUN: {{ compile }} -o - | FileCheck %s
{% if checks and checks.computation -%}
; RUN: {{ compile }} -o - | not FileCheck %s --check-prefix=CHECK-WRONG --match-full-lines
{%- if checks.additions %} \
; RUN:   --implicit-check-not='{{ "{{" ~ checks.additions | join(sep="|") ~ "}}" }}'{% endif %}
{% endif -%}
; RUN: %if spirv-tools %{ {{ compile }} -o - -filetype=obj | {{ validate }} %}

; {{ title }}
{% if launches and finding.mismatch %};
{% for line in explanation %}; {{ line }}
{% endfor %}{% for launch in launches %}; LAUNCH: {{ launch }}
{% endfor %}{% endif %}
{% if finding.mismatch and not checks -%}
; This test needs CHECK lines for the corrected code, and fails until it has them.
{% else -%}
{% if checks and checks.computation -%}
; These instructions {% if is_loss %}guarantee less than the IR{% else %}compute the wrong result{% endif %}, so the output must not hold them all.
{% for line in checks.computation %}; CHECK-WRONG: {{ line }}
{% endfor %}
{% elif checks -%}
{% for line in checks.forbidden %}; CHECK-NOT: {{ line }}
{% endfor -%}
{% endif -%}
; CHECK: OpFunctionEnd
{% endif %}
{{ ir }}
