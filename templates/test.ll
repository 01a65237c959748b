{% if passes %}{% set compile = "opt -passes='" ~ passes ~ "' %s | " ~ llc %}{% else %}{% set compile = llc ~ " %s" %}{% endif -%}
{% if needs_validator %}; REQUIRES: spirv-tools
{% endif %}; RUN: {{ compile }} -o - | FileCheck %s
; RUN: %if spirv-tools %{ {{ compile }} -o - -filetype=obj | {{ validate }} %}

; {{ title }}
{% if finding.mismatch %};
{% for line in explanation %}; {{ line }}
{% endfor %};
; This test needs CHECK lines for the corrected code, and fails until it has them.
{% for launch in launches %}; LAUNCH: {{ launch }}
{% endfor %}{% else %}
; CHECK: OpFunctionEnd
{% endif %}
{{ ir }}
