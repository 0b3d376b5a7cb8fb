#!/bin/bash
# The runs behind the quality figures in docs/. Each leaves its results in the current folder, and resumes there.
#     MLPT_DATA=CORPORA tools/bench/quality.sh EXPERIMENT [ARGUMENT ...]
set -euo pipefail
M=$MLPT_DATA/multi30k TEST=$MLPT_DATA/multi30k/test_2016_flickr NTREX=$MLPT_DATA/ntrex128/newstest2019
EN_DE=(--one-way --parallel "$M"/train.{en,de}.gz --valid "$M"/val.{en,de}.gz)
TATOEBA=tatoeba-test-v2021-08-07 XLMR=hf:FacebookAI/xlm-roberta-base

# excerpt SOURCE NAME SED_LINES LANG...
excerpt() { for code in "${@:4}"; do zcat "$1.$code.gz" | sed -n "$3" > "$2.$code"; done; }
report() { mlpt evaluate --out "$1.report" "${@:2}"; }
retrieval() { report "$@" --only retrieval --tatoeba "$MLPT_DATA/tatoeba-laser"; }
bleu() { mlpt translate "$1" --from en --to de "$TEST.en.gz" | mlpt score --lang de /dev/stdin "$TEST.de.gz" | sed -n "1s|^|$1 |p"; }

# alignment NAME [SETTING ...]: German and French never share a sentence.
alignment() {
    excerpt "$M/train" "$1.odd" '1~2p' en de
    excerpt "$M/train" "$1.even" '2~2p' en fr
    mlpt pretrain --recipe tiny --parallel "$1".odd.{en,de} --parallel "$1".even.{en,fr} \
        --valid "$M"/val.{en,de}.gz --valid "$M"/val.{en,fr}.gz --out "$@"
    report "$1" "$1" --parallel "$TEST".{en,de,fr}.gz --only translation retrieval probe --beam 1
}

# unseen NAME [SETTING ...]: the same with `auto`, scored on the last 1,000 captions, which nothing was tuned on.
unseen() {
    excerpt "$M/train" "$1.odd" '1,28000{1~2p}' en de
    excerpt "$M/train" "$1.even" '1,28000{2~2p}' en fr
    excerpt "$M/train" last '28001,$p' en de fr
    mlpt pretrain --recipe auto --parallel "$1".odd.{en,de} --parallel "$1".even.{en,fr} --test last.{en,de,fr} \
        --valid "$M"/val.{en,de}.gz --valid "$M"/val.{en,fr}.gz train.steps=2000 train.batch_tokens=4096 --out "$@"
    report "$1" "$1" --parallel last.{en,de,fr} --only translation retrieval probe --beam 1
}

# monolingual NAME [SETTING ...]: French has no pairs, and its captions are of other pictures.
monolingual() {
    excerpt "$M/train" odd '1~2p' en de
    excerpt "$M/train" even '2~2p' fr
    mlpt pretrain --recipe auto train.minutes=4 --parallel odd.{en,de} --mono even.fr --valid "$M"/val.{en,de}.gz --out "$@"
    report "$1" "$1" --parallel "$TEST".{en,de,fr}.gz --directions fr-en en-fr de-en fr-de --only translation --beam 1
}

# timed NAME RECIPE MINUTES SET LANG [SETTING ...], from English. SET is multi30k, or mafand.
timed() {
    local set=$MLPT_DATA/$4/en-$5 valid=dev test=test
    if [[ $4 == multi30k ]]; then set=$M valid=val test=test_2016_flickr; fi
    time mlpt pretrain --recipe "$2" "train.minutes=$3" --one-way --out "$1" --parallel "$set"/train.{en,"$5"}.gz \
        --valid "$set/$valid".{en,"$5"}.gz --test "$set/$test".{en,"$5"}.gz "${@:6}"
    mlpt translate "$1" --from en --to "$5" "$set/$test.en.gz" --out "$1.txt"
    mlpt score --lang "$5" "$1.txt" "$set/$test.$5.gz" --source "$set/$test.en.gz"
}

tatoeba() {
    local inputs=()
    for folder in "$MLPT_DATA"/tatoeba-challenge/*-*/; do inputs+=(--parallel "$folder$TATOEBA".???.gz); done
    # The two sets name languages differently, so every test sentence is barred from every language.
    zcat "$MLPT_DATA"/tatoeba-laser/*.gz > tatoeba-tests.txt
    for code in $(ls "$MLPT_DATA/tatoeba-challenge" | tr - '\n' | sort -u); do inputs+=(--test "$code=tatoeba-tests.txt"); done
    mlpt pretrain --recipe tiny "${inputs[@]}" --one-way --vocab-size 24000 --out tatoeba \
        model.width=256 model.ffn_width=512 model.encoder_layers=2 model.decoder_layers=0 model.dropout=0.1 \
        objectives.{mlm,translation,adversarial}.weight=0 objectives.contrastive.{weight=0.2,temperature=0.07} \
        train.steps=2000 train.batch_tokens=8192 train.lr=0.008 sampling.temperature=1.5
}

tatoeba_report() {
    local models=(tatoeba "$XLMR" hf:google-bert/bert-base-multilingual-cased)
    retrieval tatoeba "${models[@]}" --languages deu cmn swh mon fra rus tur mar
    zcat "$NTREX-src.eng.txt.gz" | sed -n 1,500p > ntrex.eng
    for code in deu fra rus; do zcat "$NTREX-ref.$code.txt.gz" | sed -n 1,500p > "ntrex.$code"; done
    report ntrex "${models[@]}" --parallel ntrex.{eng,deu,fra,rus} --directions de-en fr-en ru-en --only retrieval
}

czech() {
    excerpt "$M/train" first '1,15000p' en de
    excerpt "$M/train" few '1,1000p' en cs
    excerpt "$M/train" rest '15001,$p' cs
    mlpt pretrain --recipe tiny --parallel first.{en,de} --valid "$M"/val.{en,de}.gz --out german train.steps=1600
    mlpt finetune --init german --parallel few.{en,cs} --mono rest.cs --valid "$M"/val.{en,cs}.gz --out czech
    scratch czech-scratch --parallel few.{en,cs} --valid "$M"/val.{en,cs}.gz
    report czech czech-scratch german czech --parallel "$TEST".{en,cs,de}.gz --directions cs-en en-cs de-en --only translation
}

scratch() {
    mlpt pretrain --recipe tiny-mt train.{steps=800,batch_tokens=4096,muon_lr_factor=1.5} \
        valid.{every=200,metric=bleu,bleu_sentences=200} --out "$@"
}

# A parent with some news in it, and no African language.
news_parent() {
    local inputs=()
    for pair in deu-eng eng-fra eng-spa eng-ind; do inputs+=(--parallel "$MLPT_DATA/tatoeba-challenge/$pair/$TATOEBA".???.gz); done
    for code in deu fra spa ind; do inputs+=(--parallel "$NTREX-src.eng.txt.gz" "$NTREX-ref.$code.txt.gz"); done
    mlpt pretrain --recipe tiny-mt "${inputs[@]}" --parallel "$MLPT_DATA"/formats/moses/nc-5k.{en,fr} --out news train.steps=1200
}

# mafand LANG, after news_parent: 3,000 pairs, and the other lines as text, each language from its own half.
mafand() {
    local set=$MLPT_DATA/mafand/en-$1 half
    half=$(((3000 + $(zcat "$set/train.en.gz" | wc -l)) / 2))
    excerpt "$set/train" "$1-pairs" '1,3000p' en "$1"
    excerpt "$set/train" "$1-text" "3001,${half}p" en
    excerpt "$set/train" "$1-text" "$((half + 1)),\$p" "$1"
    local pairs=(--parallel "$1-pairs".{en,"$1"} --valid "$set"/dev.{en,"$1"}.gz --test "$set"/test.{en,"$1"}.gz)
    scratch "$1-scratch" "${pairs[@]}" train.steps=2000
    mlpt finetune --init news "${pairs[@]}" --out "$1-transfer"
    mlpt finetune --init news "${pairs[@]}" --mono "$1-text".{en,"$1"} --out "$1-backtranslation"
    report "$1" "$1"-{scratch,transfer,backtranslation} --parallel "$set"/test.{en,"$1"}.gz --only translation --beam 1
}

# After news_parent. Hausa has 3,098 pairs, which leaves no text to back-translate.
hausa() {
    local set=$MLPT_DATA/mafand/en-hau
    local pairs=(--parallel "$set"/train.{en,hau}.gz --valid "$set"/dev.{en,hau}.gz --test "$set"/test.{en,hau}.gz)
    scratch hau-scratch "${pairs[@]}"
    mlpt finetune --init news "${pairs[@]}" --out hau-transfer
    report hau hau-{scratch,transfer} --parallel "$set"/test.{en,hau}.gz --only translation --beam 1
}

# What mending is worth: nearly a third of Setswana's 2,100 pairs are shifted.
setswana() {
    local set=$MLPT_DATA/mafand/en-tsn
    local pairs=(--parallel "$set"/train.{en,tsn}.gz --valid "$set"/dev.{en,tsn}.gz --test "$set"/test.{en,tsn}.gz)
    mlpt prepare "${pairs[@]}" --vocab-size 1500 --out tsn-mended.data
    mlpt prepare "${pairs[@]}" --vocab-size 1500 --out tsn-shifted.data --keep realigned swapped wrong_pair wrong_language
    for run in tsn-mended tsn-shifted; do scratch "$run" --data "$run.data"; done
    report tsn tsn-{shifted,mended} --parallel "$set"/test.{en,tsn}.gz --only translation --beam 1
}

# After czech: a script that the parent has never seen.
amharic() {
    mlpt finetune --init german --parallel "$NTREX-src.eng.txt.gz" "$NTREX-ref.amh.txt.gz" --out amharic
}

# pruning NAME MODEL AMOUNT [SETTING ...], for an English-German model.
pruning() {
    time mlpt prune "$2" "${EN_DE[@]}" --out "$1" --amount "${@:3}"
    mlpt export "$1" --out "$1-int8" --int8
    for model in "$2" "$1" "$1-int8"; do bleu "$model"; done
}

# small NAME [SETTING ...]: an English-German model from scratch.
small() {
    time mlpt pretrain --recipe tiny-mt "${EN_DE[@]}" --out "$@"
    bleu "$1"
}

# student NAME TEACHER [SETTING ...], for an English-German teacher.
student() { small "$1" --teacher "$2" objectives.translation.weight=0 model.dropout=0 "${@:3}"; }

trimming() {
    local inputs=()
    for pair in deu-eng eng-fra eng-rus eng-tur; do inputs+=(--parallel "$MLPT_DATA/tatoeba-challenge/$pair/$TATOEBA".???.gz); done
    for code in deu fra rus tur; do inputs+=(--test "$MLPT_DATA/tatoeba-laser/tatoeba.$code-eng".{$code,eng}.gz); done
    mlpt prune "$XLMR" "${inputs[@]}" --languages en de fr ru tr --out trimmed
    retrieval trimmed trimmed --languages deu fra rus tur
}

# After tatoeba.
narrow_encoder() {
    mlpt pretrain --recipe tiny --teacher tatoeba --data tatoeba/data --out narrow \
        model.{width=160,ffn_width=320,encoder_layers=2,decoder_layers=0,dropout=0} sampling.temperature=1.5 \
        objectives.{mlm,translation,adversarial,contrastive}.weight=0 train.{steps=1500,batch_tokens=8192,lr=0.008}
    retrieval narrow tatoeba narrow --languages deu cmn fra rus tur mar
}

"$@"
