ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS mealkit
RUN --mount=from=sources,source=patches,target=/mnt/patches \
    --mount=source=bin/require-transformer-engine,target=/mnt/require-transformer-engine \
    apply-patches paxml praxis \
 && python /mnt/require-transformer-engine \
      /opt/paxml/paxml/contrib/gpu/scripts_gpu/te_helper.py /opt/praxis/praxis/contrib/gpu/scripts_gpu/te_helper.py
# Transformer Engine 1.13 has a WeightInit as the default of a dataclass field, which Python 3.11 and later allow only
# for a value with a hash.
RUN cd /opt/praxis \
 && sed -i -z 's/\(@dataclasses.dataclass\)\(\nclass WeightInit:\)/\1(unsafe_hash=True)\2/' praxis/base_layer.py \
 && git -c user.name=imgbuild -c user.email=imgbuild@localhost commit -m 'Give WeightInit a hash' praxis/base_layer.py
# 1 on CUDA. A CPU image has no Transformer Engine.
ENV ENABLE_TE=${CPU_ONLY:+0}
ENV ENABLE_TE=${ENABLE_TE:-1} NVTE_FUSED_ATTN=1
COPY smoke/enable-te.py /opt/smoke/

FROM mealkit AS final
RUN finalize
